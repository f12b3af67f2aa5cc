"""Run the `main.lua` in the working folder."""

from pathlib import Path

from homeagent.plugin import Plugin
from homeagent.server import serve
from homeagent_lua.bridge import Bridge
from homeagent_lua.vm import Machine


def _load() -> Plugin:
    plugin, machine = Plugin(), Machine()
    bridge = Bridge(plugin, machine)

    @plugin.on_start
    def start() -> None:
        with machine.lock:
            sdk = machine.set_global("sdk", bridge.table())
            script = machine.run(Path("main.lua").read_bytes(), "main.lua")
            bridge.open()
            if handler := machine.function_in(script, "start"):
                machine.call(handler.raw, sdk)
            if handler := machine.function_in(script, "stop"):
                plugin.on_stop(handler.run)

    return plugin


def main() -> None:
    serve(_load)
