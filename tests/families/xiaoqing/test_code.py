import pytest

from hmapdev.build.builder import Options
from hmapdev.families.registry import open_project
from hmapdev.families.xiaoqing.builder import XiaoQingBuilder
from hmapdev.families.xiaoqing.outline import outline
from hmapdev.families.xiaoqing.reader import read_plugin
from hmapdev.project.problems import Report
from tests.families.xiaoqing.helpers import HANDLE, command, folder, problems, subcommand


def found(root):
    return [(each.code, each.severity, each.line, each.hint) for each in problems(root)]


def test_functions_that_are_missing_or_take_the_wrong_arguments(tmp_path):
    code = """\
        def job(): ...
        def handle_url(url, *rest): ...
        def handle_session(text, event, context): ...
        from json import loads as imported
    """
    jobs = [{"handler": name, "cron": {"hour": 1}} for name in ("job", "imported", "gone")]
    root = folder(tmp_path, code, schedule=jobs)
    assert sorted((each.severity, each.message.split(",")[0]) for each in problems(root)) == [
        ("error", "the function gone is missing"),
        ("error", "the function handle is missing"),
        ("warning", "handle_session cannot take what it will be given"),
        ("warning", "job cannot take what it will be given"),
    ]


def test_members_that_a_context_will_lack(tmp_path):
    code = """\
        def describe(context):
            return context.strip()
        async def handle(command, args, event, context):
            context.cache = context.data_dir, context.config_manager
            if hasattr(context, "is_admin") and context.is_admin(context.cache):
                await context.capabilities.onebot_media.get_message(1)
            await context.capabilities.chat_reply.reply(args, event)
            await context.send_actions({})
    """
    assert sorted(found(folder(tmp_path, code, capabilities=["onebot_media"]))) == [
        ("capability-missing", "warning", 7, 'Add "uses_services": ["chat.reply"] to plugin.json.'),
        ("unsupported", "warning", 8, "Did you mean context.send_action?"),
    ]


def test_a_near_name_in_core_is_suggested(tmp_path):
    root = folder(tmp_path, "from core.args import parse_ints\n" + HANDLE)
    ((*problem, hint),) = found(root)
    assert problem == ["unsupported", "error", 1]
    assert hint.startswith("Did you mean core.args.parse_int?\n")


def test_a_newer_manifest_builds_without_the_agents_bridges(tmp_path):
    typed = subcommand("add", effect="write", structured_input={"name": "add", "parameters": {}})
    root = folder(
        tmp_path,
        commands=[command("a", effect="read", subcommands=[typed])],
        capabilities=["inbound_backlog", "secret_admin"],
        uses_services=["memory.recall", "chat.reply"],
        services=[{"name": "codex.agent_task", "callback": "handle"}],
    )
    assert {(each.code, each.severity, each.field) for each in problems(root)} == {
        ("unsupported", "warning", field)
        for field in ("capabilities", "uses_services", "services[0]")
    }


def test_what_xiaoqing_installs_is_vendored_even_under_try(tmp_path):
    code = "try:\n    import paramiko, torch\nexcept ImportError:\n    paramiko = None\n" + HANDLE
    builder = XiaoQingBuilder(open_project(folder(tmp_path, code), Report()), Options())
    required, optional = builder.inferred(())
    assert (list(required), list(optional)) == ([], ["paramiko"])


@pytest.mark.parametrize(("others", "is_guarded"), [([], True), ([command("open")], False)])
def test_sessions_end_with_the_rights_that_every_command_needs(tmp_path, others, is_guarded):
    root = folder(tmp_path, commands=[command("shell", admin_only=True), *others])
    declaration = outline(read_plugin(root, Report()), Report())["declaration"]
    assert declaration["admin_sessions"] is is_guarded
