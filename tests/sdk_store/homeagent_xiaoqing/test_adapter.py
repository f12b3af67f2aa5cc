"""One running plugin evaluates what each test sends it, with `c` as its context."""

import ast
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.home.config import Secrets
from hmapdev.testing import Harness
from tests.families.xiaoqing.helpers import command, folder, subcommand
from tests.plugins import processes
from tests.support import eventually, write_tree

ADMIN = 42
CODE = """
    import asyncio
    from core.plugin_base import *
    from .time import CLOCK
    from plugins.demo import time as same

    async def evaluate(source, c, **names):
        scope = globals() | names | {"c": c}
        *steps, last = source.splitlines()
        exec("\\n ".join(["async def run():", *steps, f"return {last}"]), scope)
        try:
            return repr(await scope["run"]())
        except Exception as error:
            return repr(type(error).__name__)

    def init(context):
        context.state["started"] = context.principal.kind, bool(asyncio.get_running_loop())

    async def shutdown():
        print("shut down")

    async def handle(command, args, event, context):
        if command == "run":
            return await evaluate(args, context, event=event)
        return f"{command}:{args}"

    async def handle_session(text, event, context, session):
        if text.startswith("run "):
            return segments(await evaluate(text[4:], context, session=session))
        session.set("lost", True)
        if text == "fail":
            raise KeyError("private detail")
        return "not a list"

    def close_session(event, context, session):
        context.state["closed"] = session.data

    def job(context):
        principal = context.principal
        ids = [target.target_id for target in principal.delivery_targets]
        return repr((principal.is_system, context.current_user_id, context.default_groups(), ids))
"""
TREE = [
    subcommand("list", aliases=["LS"], match="exact"),
    subcommand("admin", permission="group_admin", subcommands=[subcommand("drop")]),
]
COMMANDS = [
    command("run"),
    command("todo", "待办", subcommands=TREE),
    command("secret", admin_only=True),
    command("签到", "sign", contexts=["group"]),
    command("抽签"),
]
SCHEDULE = [
    {"handler": "job", "cron": {"hour": 8}, "group_ids": [7]},
    {"handler": "job", "cron": {"hour": 9}, "id": "quiet", "delivery": "silent"},
]


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    root = tmp_path_factory.mktemp("demo")
    demo = folder(root, CODE, {"time.py": "CLOCK = object()"}, commands=COMMANDS, schedule=SCHEDULE)
    own = {"demo": {"a": {"b": [1]}}, "other": {"x": 1}}
    secret = {"demo": {"key": "s3cret"}, "other": {"key": "theirs"}}
    with Harness(
        demo,
        settings={"a.c": 2},
        config={"bot_name": "小青", "default_group_ids": [5], "plugins": own},
        secrets={"admin_user_ids": [ADMIN], "plugins": secret},
    ) as harness:
        yield harness


@pytest.fixture
def run(bot):
    def run(source, **sender):
        return ast.literal_eval(bot.say("/run " + textwrap.dedent(source).strip(), **sender)[-1])

    yield run
    bot.say("退出")


def test_how_the_plugin_is_loaded(run):
    assert run("__name__, same.CLOCK is CLOCK") == ("plugins.demo.main", True)
    assert run("import time\nhasattr(time, 'CLOCK')") is False
    assert run("import core.server\n0") == "ModuleNotFoundError"
    assert run("from core import interfaces as i\ntype(c.principal) is i.PluginPrincipal")
    assert run("c.state['started'], c.plugin_dir.name, c.data_dir.is_dir()") == (
        *(("lifecycle", True), "demo", True),
    )


def test_commands_get_their_name_and_inherit_permissions(bot):
    assert bot.say("/待办  list  x ") == ["todo:list  x"]
    assert bot.say("/todo admin drop", group=1000) == ["需要当前群管理员或群主权限"]
    assert bot.say("/todo admin drop", group=1000, role="owner") == ["todo:admin drop"]
    assert bot.say("/secret") + bot.say("/secret", user=ADMIN) == ["权限不足", "secret:"]
    assert bot.say("/sign") == ["当前会话类型不支持此命令"]


def test_the_catalog_and_invocations(run):
    resolve = """
        from core.router import resolve_context_command_invocation as resolve
        found = resolve(c, "demo.todo", %r)
        found.node.code, found.remainders, found.node.permission
    """
    assert run(resolve % "ls") == ("demo.todo.list", ("ls", ""), "public")
    assert run(resolve % "list x") == ("demo.todo", ("list x",), "public")
    assert run(resolve % "Admin drop 1") == (
        *("demo.todo.admin.drop", ("Admin drop 1", "drop 1", "1"), "group_admin"),
    )
    assert run("c.command_invocation.root.code") == "demo.run"
    assert run("c.command_invocation.remainder_after(1)") == "IndexError"
    todo = "next(n for n in c.get_command_catalog() if n.name == 'todo')"
    assert run(f"[n.name for n in {todo}.walk()]") == ["todo", "list", "admin", "drop"]
    assert run(f"{todo}.resolve_child('Ls').to_dict()['path']") == ["todo", "list"]
    lines = run("c.list_commands()")
    assert lines[0] == "\n[bot_core]"
    assert lines[lines.index("  todo, 待办") - 2 :][:4] == [
        *("  secret 🔐", "    ↳ Runs secret", "  todo, 待办", "    ↳ Runs todo")
    ]
    assert run("c.get_command_catalog()[0].plugin, c.list_plugins()") == ("bot_core", ["demo"])


def test_who_is_calling(run):
    probe = "c.is_global_admin(), c.is_global_admin(42), c.principal.can_manage_group(9)"
    assert run(probe, user=ADMIN) == (True, True, False)
    assert run(probe, group=9, role="admin") == (False, False, True)


def test_settings_are_the_plugins_own_and_read_only(bot, run):
    assert run("c.config['plugins'], c.config['bot_name']") == (
        *({"demo": {"a": {"b": [1], "c": 2}}}, "小青"),
    )
    own = {"demo": {"key": "s3cret", "a": {"c": 2}}}
    assert run("c.secrets") == {"plugins": own, "admin_user_ids": [ADMIN]}
    assert run("c.config['plugins']['demo']['a']['b'].append(2)") == "TypeError"
    assert run("c.get_config('a')['b'].append(2)\nc.get_config('a.b'), c.get_config('a.b.x')") == (
        *([1], None),
    )
    run("c.state['old'] = c.get_settings_snapshot()\n0")
    bot.configure({"plugins": {"demo": {"new": True}}})
    newer = """
        old, new = c.state["old"], c.get_settings_snapshot()
        new.revision - old.revision, [s.plugin_config("demo").get("new") for s in (old, new)]
    """
    assert run(newer) == (1, [None, True])


def test_secrets_and_mutes_change_at_once_and_reach_the_runtime(bot, run):
    home = bot.runtime.home
    assert run("await run_sync(c.set_secret, 'x.y', 'v')\nc.get_secret('x')") == {"y": "v"}
    assert home.read(Secrets).plugins["demo"]["x"] == {"y": "v"}
    assert run("c.delete_secret('x'), c.delete_secret('x'), c.get_secret('x')") == (
        *(True, False, None),
    )
    assert "x" not in home.read(Secrets).plugins["demo"]
    assert run("c.mute_group(9, 10)") == run("c.reload_plugins()") == "PermissionError"
    assert run("c.mute_group(9, 10)\nround(c.get_mute_remaining(9))", user=ADMIN) == 10
    assert 9 in bot.bot.mutes
    unmute = "c.unmute_group(9), c.unmute_group(9), c.is_group_muted(9)"
    assert (run(unmute, user=ADMIN), 9 in bot.bot.mutes) == ((True, False, False), False)
    assert run("c.mute_group(9, float('inf'))") == run("c.mute_group('9', 1)") == "ValueError"


def test_sends_come_before_the_reply(bot):
    send = "await c.send_action(build_action([text('first')], c.current_user_id, None))"
    assert bot.say(f"/run {send}") == ["first", "True"]


def test_a_schedule_has_a_system_context(bot):
    (sent,) = bot.run_schedule("job")
    assert sent["params"]["group_id"] == 7
    assert sent["params"]["message"][0]["data"]["text"] == "(True, None, [7], [7])"
    assert bot.run_schedule("quiet") == []


def test_a_session_is_saved_in_both_styles(run):
    data = {"t": (1, b"\xff", [None]), "dict": {"tuple": 2**80}}
    assert run(f"(await c.create_session({data})).timeout") == 300
    assert run("session.set('a', 1)\nsession.delete('none'), session.version") == (False, 1)
    assert run("await c.update_session(lambda s: s.set('b', 2) or 'r'), session['b']") == ("r", 2)
    assert run("(await c.get_session()).set('unsaved', 1)\nsession.data, session.version") == (
        *(data | {"a": 1, "b": 2}, 2),
    )
    assert run("await c.end_session(), await c.has_session()") == (True, False)
    assert run("await c.get_session(), await c.update_session(print)") == (None, None)


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("s.set('x', {1})", "TypeError"),
        ("s.set('x', {1: 2})", "TypeError"),
        ("s.set('x', s.data)", "ValueError"),
        ("s.set('x', [0] * 100_000)", "ValueError"),
        ("await c.update_session(print)", "RuntimeError"),
        ("asyncio.create_task(asyncio.sleep(9))", "TypeError"),
    ],
)
def test_a_failed_update_changes_nothing(run, inside, step, error):
    create = "await c.create_session({'n': 0})"
    if inside:
        run(f"{create}\n0")
    source = f"""
        {"" if inside else create}
        async def edit(s):
            s["n"] = 1
            return {step}
        (error,) = await asyncio.gather(c.update_session(edit), return_exceptions=True)
        type(error).__name__, (await c.get_session()).data
    """
    assert run(source) == (error, {"n": 0})


def test_updates_at_once_lose_nothing(run):
    source = """
        async def add(s):
            n = s["n"]
            await asyncio.sleep(0)
            s["n"] = n + 1
        await c.has_session() or await c.create_session({"n": 0})
        await asyncio.gather(*(c.update_session(add) for _ in range(20)))
        (await c.get_session())["n"]
    """
    assert [run(source), run(source)] == [20, 40]


def test_a_session_declines_outlives_a_restart_and_closes_on_an_error(bot, run):
    run("await c.create_session({'n': 1})\n0")
    assert bot.say("/todo x") == ["todo:x"]
    run("session.delete('lost')")
    bot.restart()
    assert "shut down" in bot.logs
    (reply,) = bot.say("fail")
    assert reply.startswith("操作失败")
    assert "private detail" not in reply
    assert run("c.state['closed'], await c.has_session()") == ({"n": 1}, False)


def test_a_session_may_idle_out_while_its_handler_works(bot, run):
    run("await c.create_session(timeout=600)\n0")
    with ThreadPoolExecutor() as pool:
        working = pool.submit(run, "print('at work')\nawait asyncio.sleep(700)\n'done'")
        bot.wait_for(lambda: "at work" in bot.logs)
        bot.advance(seconds=701)
        assert working.result() == "done"


def test_the_model(bot, run):
    model = bot.route("chat")
    model.reply("\nhello ")
    source = """
        ask, ai = [{"role": "user", "content": "hi"}], c.capabilities.ai
        r = await ai.complete("chat", ask, temperature=0, tools=[], extra_payload={"seed": 1})
        (listed,) = c.capabilities.ai.list_models("chat")
        r.content, r.profile, r.attempts, r.finish_reason, listed.name
    """
    assert run(source) == ("hello", "scripted", 1, "stop", "scripted")
    assert (model.requests[-1]["temperature"], model.requests[-1]["seed"]) == (0, 1)
    assert "tools" not in model.requests[-1]
    for call in (
        "await c.capabilities.ai.complete('chat', [], extra_payload={'model': 1})",
        "c.capabilities.ai.list_models('chat', required_modalities=['video'])",
    ):
        assert run(call) == "AIConfigError"


@pytest.mark.parametrize("route", ["top_p", ["top_p"], {"models": "top_p"}])
def test_a_route_may_be_only_its_model(bot, run, route):
    bot.model.reply("hello")
    models = {"top_p": {"provider": "scripted", "model": "an-alias"}}
    bot.configure({"ai": {"models": models}, "plugins": {"demo": {"ai": {"routes": {"r": route}}}}})
    source = """
        from core.ai import declare_route_defaults
        declare_route_defaults("demo", {"r": {"top_p": 0.5}})
        r = await c.capabilities.ai.complete("r", [])
        r.profile, r.model
    """
    assert run(source) == ("top_p", "scripted")
    assert bot.model.requests[-1]["top_p"] == 0.5


def test_a_routes_defaults_give_way_to_the_owner_and_the_call(bot, run):
    route = {"models": ["scripted"], "top_p": 0.5}
    (model := bot.route("brief")).reply("hello")
    bot.configure({"plugins": {"demo": {"ai": {"routes": {"brief": route}}}}})
    source = """
        from core.ai import declare_route_defaults
        declare_route_defaults("demo", {"brief": dict(temperature=1, top_p=1, max_tokens=9)})
        (await c.capabilities.ai.complete("brief", [], temperature=0)).content
    """
    assert run(source) == "hello"
    assert [model.requests[-1][k] for k in ("temperature", "top_p", "max_tokens")] == [0, 0.5, 9]


def test_a_program_is_run_within_its_limits(run):
    source = """
        from core.process_tree import run_process
        tuple(await run_process(["sh", "-c", %r], timeout=%s, max_capture_bytes=8))
    """
    assert run(source % ("echo 青; echo e >&2; exit 3", 60)) == (3, "青\n", "e\n", False, False)
    assert run(source % ("yes", 60)) == (None, "y\n" * 4, "", False, True)
    assert run(source % ("echo 青青青", 60)) == (None, "青青", "", False, True)
    assert run(source % ("true", 0)) == "ValueError"
    assert run(source % ("sleep 600", 0.05)) == (None, "", "", True, False)
    status, child, *rest = run(source % ("sleep 600 & echo $!", 60))
    assert (status, *rest) == (0, "", False, False)
    eventually(lambda: int(child) not in processes())


def test_a_failed_model_call_says_its_category_and_no_more(bot, run):
    source = """
        from core.ai import AIConfigError, AIRequestError
        calls = [c.capabilities.ai.complete(route, [], max_retry=0) for route in ("chat", "none")]
        refused, absent = await asyncio.gather(*calls, return_exceptions=True)
        assert isinstance(refused, AIRequestError) and isinstance(absent, AIConfigError)
        str(refused), refused.category, refused.status
    """
    bot.route("chat").respond("no", status=401)
    assert run(source) == ("ai_authentication", "authentication", 401)


def test_every_users_sessions_can_be_listed(bot, run):
    run("await c.create_session({'n': 1})\n0", user=7, group=9)
    source = """
        manager = c.session_manager
        (found,) = await manager.get_all_sessions("demo")
        others = await manager.get_all_sessions("other")
        peeked, own = await manager.peek(7, 9), await manager.list_user_sessions(c.current_user_id)
        assert peeked == found
        found.user_id, found.group_id, found.data, others, own, await manager.count()
    """
    assert run(source) == (7, 9, {"n": 1}, [], [], 1)
    bot.say("退出", user=7, group=9)


def test_undeclared_capabilities_are_none(run):
    names = "secret_admin onebot_media config_subscription chat_reply agent_turn"
    assert run(f"{{getattr(c.capabilities, n) for n in {names.split()}}}", user=ADMIN) == {None}


def test_run_sync_is_bounded_and_a_queued_call_can_be_cancelled(run):
    source = """
        import threading
        gate, ran = threading.Event(), []
        work = lambda n: (gate.wait(), ran.append(n))
        calls = [asyncio.create_task(run_sync(work, n)) for n in range(21)]
        await asyncio.wait(calls[20:])
        calls[19].cancel()
        await asyncio.wait([calls[19]])
        gate.set()
        await asyncio.wait(calls)
        sorted(ran), type(calls[20].exception()).__name__
    """
    assert run(source) == (list(range(19)), "RuntimeError")


def test_public_commands_are_tools(bot):
    assert bot.call("demo_todo", args=" list") == {"content": "todo:list"}
    assert bot.call("demo_sign") == {"content": "签到:"}
    assert bot.call("demo_command5") == {"content": "抽签:"}
    send = "await c.send_action(build_action([text('[a]'), face(1)], event['user_id'], None))"
    assert bot.call("demo_run", args=send) == {"content": "[a][CQ:face,id=1]\nTrue"}
    for tool, arguments, error in [
        ("demo_secret", {}, "demo_secret"),
        ("demo_todo", {"args": "admin drop"}, "needs an admin"),
        ("demo_todo", {"text": "x"}, "only argument"),
    ]:
        with pytest.raises(CallError, match=error):
            bot.call(tool, arguments)


def test_a_tools_session_takes_its_next_calls(bot):
    bot.call("demo_run", args="await c.create_session({'n': 1})")
    assert bot.call("demo_run", args="run session['n']") == {"content": "1"}
    assert bot.call("demo_run", args="退出") == {"content": "已退出当前对话"}
    assert bot.call("demo_run", args="await c.has_session()") == {"content": "False"}


def test_providers_services_and_the_old_style_of_session(tmp_path, start_plugin):
    code = """
        async def handle(command, args, event, context):
            await context.create_session()
            return command
        def observe_message(text, event, context):
            context.state["seen"] = text
        def call_bot_name_only(context):
            return context.state["seen"]
        async def handle_smalltalk(text, event, context):
            return await context.capabilities.voice_synthesis.synthesize_text(text)
    """
    talk = folder(tmp_path, code, name="smalltalk", uses_services=["voice.synthesize_text"])
    service = {"name": "voice.synthesize_text", "callback": "say", "callers": ["smalltalk"]}
    code = "def say(text, context):\n    return f'{text} for {context.current_user_id}'"
    voice = folder(tmp_path, code, name="voice", commands=[], services=[service])
    bot = start_plugin(talk, voice, config={"bot_name": "小青"})
    assert bot.say("hi", user=7) == ["hi for 7"]
    assert bot.say("/smalltalk") + bot.say("x") == ["smalltalk", "__session__"]
    assert bot.say("psst", group=9) + bot.say("小青") == ["psst"]


def test_a_sequential_plugin_takes_one_call_at_a_time(tmp_path, start_plugin):
    code = """
        import asyncio
        async def handle(command, args, event, context):
            context.state["last"] = args
            await asyncio.sleep(0.02)
            return context.state["last"]
    """
    bot = start_plugin(folder(tmp_path, code, concurrency="sequential"))
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda word: bot.call("demo_demo", args=word)["content"], "abc")
        assert (bot.say("/demo d"), list(answers)) == (["d"], list("abc"))


def test_a_missing_function_or_a_failing_init_stops_the_start(tmp_path):
    code = "from core.plugin_base import *"
    root = folder(tmp_path, code, commands=[], schedule=[{"handler": "job", "cron": {"hour": 1}}])
    with pytest.raises(HmapError, match="the function job"):
        Harness(root)
    write_tree(root, {"main.py": "job = print\ndef init():\n    raise OSError('no disk')"})
    with pytest.raises(HmapError, match="no disk"):
        Harness(root)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_argparse_cannot_end_the_plugin_and_workers_find_its_code(tmp_path, start_plugin, keyword):
    code = f"""
        import argparse, concurrent.futures

        def square(n):
            return str(n * n)

        {keyword} handle(command, args, event, context):
            parser = argparse.ArgumentParser()
            parser.add_argument("n", type=int)
            n = parser.parse_args(args.split()).n
            with concurrent.futures.ProcessPoolExecutor(1) as pool:
                return pool.submit(square, n).result()
    """
    plugin = start_plugin(folder(tmp_path, code))
    assert "操作失败" in plugin.say("/demo -h")[0]
    assert plugin.say("/demo 7") == ["49"]
