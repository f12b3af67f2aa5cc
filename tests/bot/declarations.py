from homeagent.wire.commands import leaf


def command(name, *aliases, priority=0, admin_only=False, **node):
    tree = leaf("p", name, [name, *aliases], f"About {name}") | node
    return {
        "name": name,
        "handler": name,
        "node": tree,
        "priority": priority,
        "admin_only": admin_only,
    }


def subcommand(parent, name, **node):
    return leaf("p", f"{parent}.{name}", [name], "A part") | {"path": [parent, name]} | node


def handled(name, handler="", **details):
    return {"name": name, "handler": handler or name} | details


ECHO = {"commands": [command("echo", "回显")]}
