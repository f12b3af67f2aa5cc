"""The objects in plugin.json. Nested ones stay plain here, so that each is judged by itself."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

FILE = "plugin.json"
NAME_PATTERN = r"^[a-z][a-z0-9_]{0,50}\Z"
NAME_RULE = "Up to 51 lowercase ASCII letters, digits and '_', starting with a letter."

Word = Annotated[
    str,
    Meta(
        pattern=r"^[^\s.\x00-\x1f\x7f-\x9f]{1,64}\Z",
        description="1 to 64 characters, with no spaces or dots.",
    ),
]
Identifier = Annotated[str, Meta(pattern=r"^[^\W\d]\w*\Z", description="A function's name.")]
Text = Annotated[str, Meta(max_length=2000)]
Examples = Annotated[list[str], Meta(max_length=16)]
Permission = Literal["public", "group_admin", "bot_admin"]
Contexts = Annotated[list[Literal["private", "group"]], Meta(min_length=1)]
ServiceName = Literal[
    "voice.synthesize_text",
    "chat.reply",
    "codex.enqueue_arxiv_summary",
    "core.observe_outgoing_action",
    "agent.handle_turn",
    "agent.report_delivery",
    "codex.agent_task",
    "qingssh.agent_command",
    "life.turn_context",
    "life.export_memes",
    "memory.record",
    "memory.recall",
    "memory.search",
    "memory.forget",
]
Capability = Literal[
    "admin_sessions",
    "execution_timeout_exempt",
    "config_subscription",
    "onebot_media",
    "secret_admin",
    "command_runner",
    "inbound_backlog",
    "local_tools",
]
# For each service that plugins can call here, the member of `context.capabilities` that does so.
SERVICE_MEMBERS = {
    "voice.synthesize_text": "voice_synthesis",
    "chat.reply": "chat_reply",
    "codex.enqueue_arxiv_summary": "codex_arxiv_summary",
}
# The capabilities that are such a member, under their own name.
CAPABILITY_MEMBERS = ("config_subscription", "onebot_media", "secret_admin")


class Node(Struct, kw_only=True):
    name: Word
    help: Text
    permission: Permission | None = None
    contexts: Contexts | None = None
    examples: Examples = []
    invalid_examples: Examples = []
    effect: Literal["read", "write"] | None = None
    subcommands: list[Any] = []


class Command(Node, kw_only=True):
    triggers: Annotated[list[Word], Meta(min_length=1, description="Words with no spaces or dots.")]
    usage: Text | None = None
    admin_only: bool = False
    priority: int = 0


class Subcommand(Node, kw_only=True):
    usage: Text
    aliases: Annotated[list[Word], Meta(max_length=32)] = []
    match: Literal["prefix", "exact"] = "prefix"
    structured_input: dict[str, Any] | None = None


class Schedule(Struct):
    handler: Identifier
    cron: dict[str, int | str]
    id: str | None = None
    group_ids: list[Annotated[int, Meta(gt=0)]] | None = None
    description: str | None = None
    enabled: bool = True
    delivery: Literal["broadcast", "targeted", "silent"] | None = None


class Dependency(Struct):
    name: Annotated[
        str, Meta(pattern=r"^\w+(\.\w+)*\Z", description='A name to import, such as "PIL".')
    ]
    required: bool = True
    description: str | None = None


class Service(Struct):
    name: ServiceName
    callback: Identifier
    callers: list[str] = []
    required_capability: str | None = None


class Plugin(Struct):
    name: Annotated[str, Meta(pattern=NAME_PATTERN, description=NAME_RULE)]
    schema_version: Literal[1] = 1
    version: Annotated[str, Meta(pattern=r"\S")] = "0.0.0"
    description: str | None = None
    author: str | None = None
    entry: Annotated[
        str,
        Meta(
            pattern=r"^(?!data/)([^./\\]+/)*(?!__init__\.)[^./\\]+\.py\Z",
            description="A .py file inside the plugin, but not __init__.py and not in data/.",
        ),
    ] = "main.py"
    enabled: bool = True
    concurrency: Literal["parallel", "sequential"] = "parallel"
    commands: Annotated[list[Any], Meta(max_length=128)] = []
    schedule: list[Any] = []
    dependencies: list[Any] = []
    watch_files: Annotated[
        list[Annotated[str, Meta(pattern=r"^(?!/)(?!.*\.\.)[^\\]+\.json\Z")]],
        Meta(max_length=64, description="A list of .json files inside the plugin."),
    ] = []
    capabilities: list[Capability] = []
    services: list[Any] = []
    uses_services: list[ServiceName] = []
