"""The kernel's own plugins. It runs one of those, and not an installed plugin of its name."""

from hmapdev.project.problems import Report

# Those of upstream's releases, and of its main branch.
BUILT_INS = (
    *("agentcli", "ai_image", "cfgmgr", "clawhubadapter", "cli", "cmd", "files", "healthcheck"),
    *("kbtree", "knowledge", "localuse", "mcp", "multimodal", "pluginmgr", "remotedevice"),
    *("seemedia", "seq", "skillmgr", "timer", "webui"),
)


def check_name(name: str, report: Report) -> None:
    if name in BUILT_INS:
        why = f"{name} is a built-in's name: a HomeAgent kernel that has it runs that instead"
        hint = f"Unless it is only for hmapdev's runtime, choose another, such as my_{name}."
        report.warning("name-built-in", why, hint=hint)
