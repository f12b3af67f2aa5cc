"""One bundle, under the real kernel's rules, on each of its wires."""

import pytest

from hmapdev.bundle.unpack import unpack
from homeagent.wire import EXTENSION_VERSION
from homeagent.wire.handshake import MAIN, RELEASED
from tests.plugins import bundle
from tests.sdk_store.homeagent.bare_kernel import FRAME_AT, FRAME_SIZE, BareKernel
from tests.support import PATIENCE

CODE = """
    from homeagent import stages
    from homeagent.chat import Chat
    Chat(plugin)
    DEFAULTS = dict(text="北京", count=1, ratio=0.5, on=True, tags=["a"], table={"k": [1]})
    declared = {key: plugin.setting(key, default) for key, default in DEFAULTS.items()}
    plugin.setting("token", "", secret=True)
    plugin.setting("mode", "a", options=["a", "b"])
    ran = []

    @plugin.tool(timeout=90)
    async def settings(**values):
        for key, value in values.items():
            await declared[key].set(value)
        return {key: await setting.get() for key, setting in declared.items()}

    @plugin.tool
    async def stubborn(how: str):
        ran.append(how)
        if how == "blocks":
            plugin.kernel.notify("started", {})
            while not os.path.exists("cancelled"):
                time.sleep(0.01)
        else:
            try:
                await plugin.inject("started")
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                pass
        return "too late"

    @plugin.tool
    async def guard_for(seconds: float): stages.GUARD_SECONDS = seconds

    @plugin.tool
    async def seen(): return ran

    @plugin.output()
    async def send(output):
        return eval(output.payload)

    @plugin.stage("before_toolcall", own_tools=True)
    async def guard(context):
        code = context.tool_calls[0]["arguments"].get("code", "")
        if code == "hang":
            await asyncio.Event().wait()
        exec(code)

    @plugin.stage("before_output")
    async def count(context):
        context.extra["seen"] = context.extra.get("seen", 0) + 1

    plugin.event("system")(print)
    plugin.event("system", "stage")(print)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("bare")
    unpack(bundle(root, "p", CODE), root / "installed")
    return root / "installed"


@pytest.fixture(scope="module", params=[RELEASED, MAIN], ids=lambda wire: wire.name)
def kernel(folder, request):
    with BareKernel(folder, request.param) as kernel:
        assert request.param.is_agreed(kernel.greeting["result"])
        assert "error" not in kernel.start()
        yield kernel


@pytest.fixture(scope="module")
def main(folder):
    with BareKernel(folder, MAIN) as kernel:
        kernel.start()
        yield kernel


def test_what_is_registered(kernel):
    definitions = [params["def"] for params in kernel.params_of("settings.registerDef")]
    assert {each["key"]: (each["type"], each["default"]) for each in definitions} == {
        "text": ("string", "北京"),
        "count": ("int", "1"),
        "ratio": ("string", "0.5"),
        "on": ("bool", "true"),
        "tags": ("string", "a"),
        "table": ("text", '{"k":[1]}'),
        "token": ("password", ""),
        "mode": ("select", "a"),
    }
    assert kernel.params_of("tool.register")[0]["def"]["timeout"] == "90000ms"
    assert kernel.params_of("events.subscribe") == [{"types": ["system"]}, {"types": ["stage"]}]


def test_settings_keep_their_defaults_follow_the_webui_and_survive_being_stored(kernel):
    defaults = {
        "text": "北京",
        "count": 1,
        "ratio": 0.5,
        "on": True,
        "tags": ["a"],
        "table": {"k": [1]},
    }
    assert kernel.tool("p_settings") == defaults
    kernel.table |= {"count": "2.198972886e+09", "on": "false", "tags": "x, y", "ratio": ""}
    edited = {"count": 2198972886, "on": False, "tags": ["x", "y"]}
    assert kernel.tool("p_settings") == defaults | edited
    values = {
        "text": " 1",
        "count": 2**63 + 1,
        "ratio": 1e-9,
        "on": True,
        "tags": ["a,b", ""],
        "table": {},
    }
    assert kernel.tool("p_settings", **values) == values


@pytest.mark.parametrize(
    "code",
    [
        "1 / 0",
        "sys.exit()",
        "hang",
        "raise asyncio.CancelledError",
        "context.token_usage = {'total_tokens': 1.5}",
        "context.final_text = 'x' * 5000",
    ],
)
def test_a_guard_that_fails_denies_the_call(kernel, code):
    call = {"id": "1", "name": "t", "plugin": "p", "arguments": {"code": code}}
    kernel.tool("p_guard_for", seconds=0.1 if code == "hang" else PATIENCE)
    after = kernel.stage("before_toolcall", tool_calls=[call])
    kernel.tool("p_guard_for", seconds=PATIENCE)
    assert after["response"] == "Denied, because a guard of p failed."
    assert after["error"]
    assert "token_usage" not in after
    assert kernel.calls[-1]["method"] == "stage.unlock"


def test_a_guard_sees_null_arguments_as_none_at_all(kernel):
    call = {"id": "1", "name": "t", "plugin": "p", "arguments": None}
    after = kernel.stage("before_toolcall", tool_calls=[call])
    assert after == {"no_memory": False, "tool_calls": [call], "error": None}


def test_extra_keys_are_mains_alone(kernel):
    after = kernel.stage("before_output", extra={"seen": 1, "other": "kept"})
    if kernel.wire is MAIN:
        assert after["extra"] == {"seen": 2, "other": "kept"}
    else:
        assert "has no extra stage keys" in after["error"]


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ("None", {"result": {"status": "sent"}}),
        ("'ok'", {"result": "ok"}),
        (
            "dict(status='unconfirmed', error='?')",
            {"result": {"status": "unconfirmed", "error": "?"}},
        ),
        ("dict(status='error', message='muted')", {"error": "muted"}),
        ("dict(error='no route')", {"error": "no route"}),
        ("dict(isError=True, content='bad')", {"error": "bad"}),
        ("False", {"error": "the send failed"}),
    ],
)
def test_a_failed_send_is_an_error(kernel, result, answer):
    request = kernel.framed("output.invoke", {"payload": result}, channel="p")
    kernel.write(request)
    assert kernel.answer() == {"id": request["id"]} | answer


def cancellation(request):
    return {"method": "call.cancel", "params": {"call_id": request["id"], "reason": "deadline"}}


@pytest.mark.parametrize("how", ["ignores it", "blocks"])
def test_the_frame_of_a_cancelled_call_is_left_alone(main, folder, how):
    request = main.framed("tool.invoke", {"how": how}, name="p_stubborn")
    main.write(request)
    main.step()
    main.memory[FRAME_AT : FRAME_AT + FRAME_SIZE] = reused = b"\xa5" * FRAME_SIZE
    main.write(cancellation(request))
    if how == "blocks":
        (folder / "cancelled").touch()
    assert main.answer() == {"id": request["id"], "error": "cancelled"}
    assert main.memory[FRAME_AT : FRAME_AT + FRAME_SIZE] == reused


def test_a_call_that_is_cancelled_before_it_begins_never_runs(main):
    request = main.framed("tool.invoke", {"how": "never"}, name="p_stubborn")
    main.write(request, cancellation(request))
    assert main.answer() == {"id": request["id"], "error": "cancelled"}
    assert "never" not in main.tool("p_seen")


def test_a_kernel_between_the_wires_is_told_what_to_install(folder):
    with BareKernel(folder, RELEASED, shm_version=2) as kernel:
        assert "Install HomeAgent 1.2 or 1.3" in kernel.greeting["error"]


def test_a_runtime_with_earlier_chat_methods_is_refused_with_the_cure(folder):
    with BareKernel(folder, RELEASED, x_versions=[EXTENSION_VERSION - 1]) as kernel:
        assert "Upgrade the hmapdev" in kernel.start()["error"]


@pytest.mark.parametrize("wire", [RELEASED, MAIN], ids=lambda wire: wire.name)
def test_the_store_and_timers_outlive_a_kill_and_an_emptied_folder(tmp_path, wire):
    code = """
        armed = []

        async def ring():
            if armed:  # It is for the next process.
                await asyncio.Event().wait()
            await plugin.inject(await plugin.store.get("word"))

        @plugin.tool
        def arm():
            armed.append(True)
            plugin.wait(plugin.store.set("word", "醒醒"))
            plugin.wait(plugin.at(time.time() + 1, ring))
            os.kill(os.getpid(), 9)
    """
    path = bundle(tmp_path, "p", code)
    for folder in ("first", "second"):
        unpack(path, tmp_path / folder)
    with BareKernel(tmp_path / "first", wire) as kernel:
        kernel.start()
        with pytest.raises(ValueError, match="Expecting value"):  # Its output has ended.
            kernel.tool("p_arm")
    with BareKernel(tmp_path / "second", wire) as kernel:
        kernel.start()
        while not (rung := kernel.params_of("io.injectText")):
            kernel.step()
    assert rung[0]["text"] == "醒醒"
