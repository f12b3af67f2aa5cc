"""A kernel that a test drives frame by frame, with none of the runtime's leniency or extras."""

import json
import mmap
import os
import subprocess
import tempfile

from homeagent.wire import ring
from homeagent.wire.handshake import MAIN
from homeagent.wire.references import TABLE_ROOM, HandleTable
from homeagent.wire.region import Layout
from homeagent.wire.stage import StageSegment
from tests.support import PATIENCE

LAYOUT = Layout.plan(stage_size=4096, ring_size=ring.PAYLOAD_START, arena_size=1 << 20)
FRAME_AT, FRAME_SIZE = LAYOUT.arena_offset + TABLE_ROOM + 8, 4096


class BareKernel:
    """`calls` holds what the plugin has asked for, and `table` its settings."""

    def __init__(self, folder, wire, **offer):
        self.wire, self.calls, self.table, self._last_id = wire, [], None, 0
        self.data = folder.parent / "plugin_data/p"
        with tempfile.NamedTemporaryFile() as region:
            region.truncate(LAYOUT.size)
            self.memory = mmap.mmap(region.fileno(), LAYOUT.size)
            LAYOUT.write(self.memory, wire)
            ring.RingWriter(self.memory, LAYOUT.ring_offset, LAYOUT.ring_size)
            HandleTable.create(self.memory, LAYOUT.arena_offset).place(0, FRAME_AT, FRAME_SIZE)
            self.segment = StageSegment(self.memory, LAYOUT.stage_offset, LAYOUT.stage_size, wire)
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$0" 3<>"$1" 4</dev/null', folder / "plugin.bin", region.name],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"HOMEAGENT_BYTECODE_DIR": str(folder.parent / "bytecode")},
            )
            sizes = {"core_version": "1.4.0", "shm_size": LAYOUT.size}
            self.greeting = self.request("handshake", wire.offer | sizes | offer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=PATIENCE)

    def start(self):
        self.request("plugin.init", {"name": "p"})
        return self.request("plugin.start", {})

    def params_of(self, method):
        return [call["params"] for call in self.calls if call["method"] == method]

    def write(self, *frames):
        self.process.stdin.write(b"".join(json.dumps(frame).encode() + b"\n" for frame in frames))
        self.process.stdin.flush()

    def numbered(self, method, params):
        self._last_id += 1
        return {"id": self._last_id, "method": method, "params": params}

    def request(self, method, params):
        self.write(self.numbered(method, params))
        return self.answer()

    def answer(self):
        while "method" in (frame := self.step()):
            pass
        return frame

    def step(self):
        """Take one frame, and answer it if it is a request."""
        frame = json.loads(self.process.stdout.readline())
        if "method" in frame:
            self.calls.append(frame)
        if "method" in frame and "id" in frame:
            self.write({"id": frame["id"]} | self._serve(frame["method"], frame["params"]))
        return frame

    def framed(self, method, arguments, **params):
        data = json.dumps(arguments).encode()
        self.memory[FRAME_AT : FRAME_AT + FRAME_SIZE] = data.ljust(FRAME_SIZE, b"\0")
        # Go leaves out a reference's zeros.
        frame = {"length": FRAME_SIZE} | ({} if self.wire is MAIN else {"offset": FRAME_AT})
        return self.numbered(method, params | {"frame": frame, "args_len": len(data)})

    def tool(self, name, **arguments):
        self.write(self.framed("tool.invoke", arguments, name=name))
        answer = self.answer()
        if "error" in answer:
            return answer
        ref = answer["result"]["result_ref"]
        start = FRAME_AT + ref["inner_offset"] if self.wire is MAIN else ref["offset"]
        return json.loads(self.memory[start : start + ref["length"]])

    def stage(self, stage, **fields):
        """The fields afterwards, with the answer's error if it had one."""
        self.segment.reset()
        self.segment.write(fields)
        answer = self.request("stage.invoke", {"stage": stage})
        return self.segment.read() | {"error": answer.get("error")}

    def _serve(self, method, params):
        if method == "settings.dataDir":
            self.data.mkdir(parents=True, exist_ok=True)
            return {"result": {"dir": str(self.data)}}
        if method == "settings.registerDef":
            self.table = {params["def"]["key"]: params["def"]["default"]} | (self.table or {})
        elif method.startswith("settings.") and self.table is None:
            return {"error": "SQL logic error: no such table: config_p (1)"}
        elif method == "settings.set":
            assert isinstance(params["value"], str), "the kernel would store Go's text of this"
            self.table[params["key"]] = params["value"]
        elif method == "settings.get":
            if params["key"] not in self.table:
                return {"error": f'config key "{params["key"]}" not found'}
            return {"result": {"value": self.table[params["key"]]}}
        return {}
