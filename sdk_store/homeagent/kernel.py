"""The kernel as a plugin sees it: calls, with large values carried in shared memory."""

import asyncio
import mmap
import os
from typing import Any

from homeagent.connection import Connection, Method
from homeagent.errors import PluginError
from homeagent.wire import EXTENSIONS, PROTOCOL, REFERENCE_KEY, frames, region
from homeagent.wire.frames import Encoded, FrameTooLargeError, Json
from homeagent.wire.region import Ref

_LARGE_ARGUMENTS = ("text", "blocks", "doc", "attachments", "content")


class Kernel(Connection):
    memory: mmap.mmap
    layout: region.Layout
    # Whether the other side is a runtime that offers our version of the `x.` methods.
    extended = False

    def attach(self, handshake: Json) -> None:
        offered = handshake.get("protocol"), handshake.get("shm_version")
        if offered != (PROTOCOL, region.LAYOUT_VERSION):
            raise PluginError(
                f"this plugin speaks protocol {PROTOCOL} with layout {region.LAYOUT_VERSION}; "
                f"the kernel offered protocol {offered[0]} with layout {offered[1]}"
            )
        self.memory = mmap.mmap(region.MEMORY_FD, handshake["shm_size"])
        self.layout = region.Layout.read(self.memory)
        self.extended = EXTENSIONS in handshake.get("x_versions", ())
        os.close(region.MEMORY_FD)
        os.set_inheritable(region.WAKE_FD, False)

    async def call(self, method: str, /, **params: Any) -> Any:
        """Call a method of protocol 2. An empty result comes back as `{}`."""
        try:
            result = await self.request(method, params)
        except FrameTooLargeError:
            # The blocks must outlive the kernel's use of them, even if we are cancelled.
            result = await asyncio.shield(self._call_by_reference(method, params))
        return {} if result is None else result

    async def _call_by_reference(self, method: str, params: Json) -> Any:
        blocks = []
        try:
            for name in _LARGE_ARGUMENTS:
                if name in params:
                    value = params.pop(name)
                    raw = name == "text"
                    data = value.encode("utf-8", "replace") if raw else frames.dumps(value)
                    blocks.append(await self.store(data, 0 if raw else region.FLAG_JSON))
                    params[f"{name}_ref"] = blocks[-1]
            return await self.request(method, params)
        finally:
            for block in blocks:
                await self.request("arena.free", {"ref": block})

    async def store(self, data: bytes, flags: int) -> Ref:
        """Put `data` in a new block of the arena."""
        block: Ref = (await self.request("arena.alloc", {"size": len(data) or 1}))["ref"]
        self.memory[block["offset"] : block["offset"] + len(data)] = data
        block["length"], block["flags"] = len(data), flags
        return block

    def read(self, block: Ref, length: int) -> bytes:
        return self.memory[block["offset"] : block["offset"] + length]

    async def give_back(self, key: bytes, frame: Ref, used: int, data: bytes, flags: int) -> Any:
        """Place a result behind the input in its call frame or, if too large, in a new block."""
        start, length = frame["offset"] + used, len(data)
        if used + length > frame["length"]:
            return {key.decode(): await self.store(data, flags | region.FLAG_EXTRA_BLOCK)}
        self.memory[start : start + length] = data
        return Encoded(region.RESULT % (key, start, length, frame.get("generation", 0), flags))

    async def call_extension(self, method: str, params: Any) -> Any:
        """Call an `x.` method, with params and a result of any size."""
        try:
            result = await self.request(method, params)
        except FrameTooLargeError:
            result = await self.request(method, await self._referenced(params))
        return self._dereferenced(result)

    def serve_extension(self, name: str, method: Method) -> None:
        """Answer an `x.` method, with params and a result of any size."""

        async def serve(params: Any) -> Any:
            return await method(self._dereferenced(params))

        self.methods[name] = serve

    async def oversized(self, method: str, result: Any) -> Any:
        if not method.startswith("x."):
            return await super().oversized(method, result)
        return await self._referenced(result)

    async def _referenced(self, value: Any) -> Json:
        flags = region.FLAG_JSON | region.FLAG_EXTRA_BLOCK
        return {REFERENCE_KEY: await self.store(frames.dumps(value), flags)}

    def _dereferenced(self, value: Any) -> Any:
        if type(value) is not dict or REFERENCE_KEY not in value:
            return value
        block = value[REFERENCE_KEY]
        data = self.read(block, block["length"])
        self.notify("arena.free", {"ref": block})
        return frames.loads(data)
