"""pdb and debugpy, against plugins in the sandbox."""

import json
import os
import pty
import select
import socket
import subprocess
from contextlib import contextmanager, nullcontext, suppress

from hmapdev.workbench.debugger import Debugger
from tests.loopback import free_port
from tests.plugins import project
from tests.support import HMAPDEV, PATIENCE, eventually, hmapdev, write_tree

STOPS = """
@plugin.tool
async def add(n: int):
    total = n + 1
    breakpoint()
    total += 1
    return {"total": total}
"""


def test_call_opens_pdb_and_waits_for_it(tmp_path):
    root = project(tmp_path, "p", STOPS)
    typed = "p total * 1000\n!total = 40\nnext\ncontinue\n"
    done = hmapdev("call", root, "p_add", '{"n": 1}', input=typed)
    assert json.loads(done.stdout) == {"total": 41}
    assert "(Pdb) 2000" in done.stderr
    assert f"> {root}/plugin.py(" in done.stderr


def test_time_at_a_breakpoint_does_not_count(skip_time, tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "p", STOPS))

    async def an_hour_later(text, awaits_line):
        skip_time(3600)
        return "continue"

    async def debug():
        debugger = Debugger(plugin.runtime.launcher, lambda: nullcontext(an_hour_later), None)
        async with debugger.listening():
            debugger.offer_pdb("p")
            await plugin.runtime.supervisor.restart("p")
            return await plugin.runtime.call("p_add", {"n": 1})

    assert plugin.run(debug()) == {"total": 3}


def test_without_input_a_plugin_goes_on(tmp_path):
    done = hmapdev("call", project(tmp_path, "p", STOPS), "p_add", "-", input='{"n": 1}')
    assert json.loads(done.stdout) == {"total": 3}


def test_a_breakpoint_takes_the_terminal_from_the_prompt_of_dev(tmp_path):
    code = """
    @plugin.tool
    async def later():
        asyncio.get_running_loop().call_later(0.3, stop)
    def stop():
        answer = 6
        breakpoint()
        print("went", "on")
    """
    ours, theirs = pty.openpty()
    command = [HMAPDEV, "dev", project(tmp_path, "p", code)]
    shown = bytearray()

    def has_shown(text):
        if select.select([ours], [], [], 0.1)[0]:
            shown.extend(os.read(ours, 65536))
        return text in shown

    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as dev:
        try:
            for awaited, typed in [
                (b"hmapdev>", b"p_later\r"),
                (b"(Pdb)", b"p answer * 7000\r"),
                (b"42000", b"continue\r"),
                (b"went on", b"quit\r"),
            ]:
                eventually(lambda text=awaited: has_shown(text))
                os.write(ours, typed)
            eventually(lambda: has_shown(b"\0") or dev.poll() is not None)
        finally:
            dev.kill()
    os.close(ours)
    os.close(theirs)
    assert dev.returncode == 0


class Editor:
    """Speaks the Debug Adapter Protocol, as VS Code does."""

    def __init__(self, stream):
        self._stream, self._sequence = stream, 0

    def send(self, command, **arguments):
        self._sequence += 1
        request = {"seq": self._sequence, "type": "request", "command": command}
        body = json.dumps(request | {"arguments": arguments}).encode()
        self._stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._stream.flush()

    def next(self, name):
        while True:
            length = int(self._stream.readline().split()[1])
            self._stream.readline()
            message = json.loads(self._stream.read(length))
            if name in (message.get("event"), message.get("command")):
                return message.get("body")

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return self.next(command)


@contextmanager
def attached(port):
    def connect():
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)

    with eventually(connect) as connection, connection.makefile("rwb") as stream:
        yield Editor(stream)


def test_an_editor_stops_in_the_authors_own_file(tmp_path):
    # No call could be made in this time, unless timeouts are suspended.
    code = STOPS.replace("breakpoint()", "pass").replace(".tool", ".tool(timeout=0.001)")
    root, port = project(tmp_path, "p", code), free_port()
    source = root / "plugin.py"
    line = source.read_text().splitlines().index("    total += 1") + 1
    command = [HMAPDEV, "call", root, "p_add", '{"n": 1}', "--debug", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as call:
        try:
            with attached(port) as editor:
                editor.ask("initialize", adapterID="debugpy", pathFormat="path")
                editor.send(
                    "attach", pathMappings=[dict.fromkeys(["localRoot", "remoteRoot"], str(root))]
                )
                editor.next("initialized")
                place = {"source": {"path": str(source)}, "breakpoints": [{"line": line}]}
                assert editor.ask("setBreakpoints", **place)["breakpoints"][0]["verified"]
                editor.send("configurationDone")
                thread = editor.next("stopped")["threadId"]
                frame = editor.ask("stackTrace", threadId=thread)["stackFrames"][0]
                assert (frame["source"]["path"], frame["line"]) == (str(source), line)
                assert (
                    editor.ask("evaluate", expression="total", frameId=frame["id"])["result"] == "2"
                )
                editor.send("continue", threadId=thread)
                assert json.loads(call.stdout.read()) == {"total": 3}
        finally:
            call.terminate()


def test_only_python_plugins_wait_for_an_editor(tmp_path):
    files = {"plg.json": '{"name": "l", "version": "1"}', "main.lua": "return {}"}
    done = hmapdev("call", write_tree(tmp_path, files), "l_x", "--debug", 5678, status=2)
    assert "--debug needs a Python plugin" in done.stderr


def test_a_port_that_is_taken_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = hmapdev("call", tmp_path, "x", "--debug", taken.getsockname()[1], status=1)
    assert "Choose another port" in done.stderr
