"""The `x.` methods: chat features that protocol 2 lacks, for every chat framework alike.

A message is a OneBot 11 event. One that came through a gateway also has `platform` and `scope`,
and its ids may be any text. A gateway or a hook may add `plain_text` for patterns to search,
`mentioned` to address the bot, `dedupe_key`, and `extra` to be kept in the history. The runtime
passes on keys that it does not know.

Two kinds of segment need more than OneBot's usual actions: a message of `node`s is sent as a
forward, and only a gateway can take a `custom` one.
"""

from typing import Any, Generic, Literal, TypedDict, TypeVar

from homeagent.wire.commands import CommandNode
from homeagent.wire.frames import Json

Params = TypeVar("Params")
Result = TypeVar("Result")

Id = int | str
Segments = list[Json]
# Handlers that the dispatcher calls by these names, with the argument `text`.
# The first two are also given the `session`.
Role = Literal["session", "close_session", "url", "smalltalk", "name_only", "observe"]

# A longer text goes as several messages.
MAX_TEXT_LENGTH = 3000


class Method(Generic[Params, Result]):
    def __init__(self, name: str) -> None:
        self.name = name


class _Handled(TypedDict):
    name: str
    # The plugin's own name for the code to run, which comes back in an `Invocation`.
    handler: str


class Command(_Handled, total=False):
    """Matched by `node`'s name and aliases, and given `trigger` and `args`; or else by `pattern`.

    A pattern is searched for in every message, addressed or not, and given `text` and `groups`.
    Its `prefixes` match too.
    """

    node: CommandNode
    priority: int
    admin_only: bool
    # It also takes a message that opens with its trigger and is not addressed to the bot.
    # It is then given `overheard` as well.
    bare: bool
    pattern: str
    prefixes: list[str]
    timeout: float


class Hook(_Handled, total=False):
    """Blocking hooks run in turn, lowest `order` first, and may replace the arguments or stop."""

    blocking: bool
    order: int
    timeout: float
    stop_on_error: bool


class Listener(_Handled):
    """Its name is a `post_type`, a `notice_type`, a `request_type`, or a `notify`'s `sub_type`.

    The context has the event, and the reply goes to the event's group, or else to its user.
    """


class Schedule(_Handled, total=False):
    cron: dict[str, int | str]
    group_ids: list[int] | None


class Service(_Handled, total=False):
    """Others may call it if it is `public` or they are among its `callers`."""

    public: bool
    callers: list[str]
    timeout: float
    about: Json


class Tool(_Handled, total=False):
    """A tool that is fit for the model to use on behalf of anyone in a chat."""

    description: str
    parameters: Json
    timeout: float


class Gateway(_Handled, total=False):
    """Sends the `message` argument for a platform, account and scope. Those omitted match any."""

    platform: str
    self_id: str
    scope: str
    # The handler, if it has one, that carries out any other OneBot `action` with its `params`.
    actions: str


class Declaration(TypedDict, total=False):
    """All that a plugin offers to chat. Each declaration replaces the last."""

    commands: list[Command]
    roles: list[Role]
    # These see every event that the hooks let through, and cannot answer.
    observers: list[Listener]
    # These get every notice, and the messages that no session, command or pattern takes.
    listeners: list[Listener]
    hooks: list[Hook]
    schedules: list[Schedule]
    services: list[Service]
    tools: list[Tool]
    gateways: list[Gateway]
    sequential: bool
    no_timeout: bool
    admin_sessions: bool
    # Its sessions are questions. They take any message but a command, and end with the process.
    # Without the role `close_session`, they take the words that would end a session too.
    asks: bool
    # Starts the runtime's own services, which keep a history of the messages.
    history: bool
    # Has the history kept, without those services.
    reads_history: bool
    # Why the plugin offers nothing for now, although its process runs.
    parked: str
    # Whether that is a fault, and not its owner's wish.
    broken: bool
    # Shown to other plugins as it is.
    about: Json


class PluginInfo(TypedDict):
    name: str
    version: str
    description: str
    running: bool
    parked: bool
    services: list[Service]
    about: Json


class ModelInfo(TypedDict):
    name: str
    provider: str
    model: str
    modalities: list[str]


class State(TypedDict, total=False):
    """What a plugin must be able to read without waiting. An update holds only what changed."""

    # The bot's public settings.
    bot: Json
    limits: Json
    # The plugin's own settings by their origins, as `settings.resolver` takes them.
    settings: dict[str, Json]
    # In the same form, the text that was typed for those that were read as numbers.
    spellings: dict[str, Json]
    routes: dict[str, list[ModelInfo]]
    # When each group's mute ends, in seconds since the epoch.
    mutes: dict[str, float]
    plugins: list[PluginInfo]
    catalog: list[CommandNode]
    # The bot's admins, and its accounts that are connected, each as `platform:id`.
    admins: list[str]
    accounts: list[str]
    # What the addresses of the simulated chat's pictures begin with.
    pictures: list[str]


class Session(TypedDict):
    plugin: str
    session_id: str
    data: Any
    timeout: float
    created_at: float
    updated_at: float
    version: int


class Context(TypedDict, total=False):
    """On whose behalf a handler runs."""

    request_id: str
    kind: Literal["user", "schedule", "system"]
    event: Json
    is_admin: bool
    group_role: str
    # The groups that a schedule's reply goes to.
    targets: list[int]


class Invocation(TypedDict):
    handler: str
    context: Context
    arguments: Json


class Outcome(TypedDict, total=False):
    reply: Segments | None
    # Passes the message on to the next handler.
    declined: bool
    # Of a hook.
    stop: bool
    arguments: Json
    value: Any


class _Action(TypedDict):
    action: str
    params: Json


class Send(_Action, total=False):
    """A OneBot action. With the id of a request in progress, it is part of that one's answer."""

    request_id: str
    # `platform`, `self_id` and `scope`, to choose a gateway or an account.
    route: Json
    # More arguments for the hooks on sending.
    options: Json
    # Send it now, even if the request's actions are being collected for its response.
    at_once: bool
    # Keep it from the plugins that follow what others send of their own accord.
    unwatched: bool


def message_to(user_id: Id | None, group_id: Id | None, segments: Segments) -> Send:
    if group_id is None:
        return {"action": "send_private_msg", "params": {"user_id": user_id, "message": segments}}
    return {"action": "send_group_msg", "params": {"group_id": group_id, "message": segments}}


class Sent(TypedDict, total=False):
    status: Literal["sent", "failed", "unconfirmed"]
    data: Any
    error: str


class Received(TypedDict):
    event: Json


class SessionKey(TypedDict):
    user_id: Id
    group_id: Id | None


class SessionRead(SessionKey):
    touch: bool


class SessionWrite(SessionKey):
    """None ends the session. With `replaces`, it fails unless that id and version are current."""

    session: Session | None
    replaces: tuple[str, int] | None


class _InChat(TypedDict):
    # `group_id` or `user_id`, and any of `platform`, `self_id` and `scope`.
    chat: Json


class HistoryRead(_InChat):
    limit: int
    # The message that is being answered, if it is in that chat.
    without_id: str


class MessageRead(_InChat):
    message_id: str


class PictureRead(TypedDict):
    # Of an `image` segment.
    data: Json


class _ModelCall(TypedDict):
    route: str
    # The OpenAI request, without `model`. For a transcription, `file` is base64.
    body: Json


class ModelCall(_ModelCall, total=False):
    kind: Literal["chat", "embedding", "transcription"]
    # Whether the default route may stand in for a missing one, and any route have the model.
    or_default: bool
    pinned_model: str
    modalities: list[str]
    # The request that it is made for, whose trace then shows it.
    request_id: str
    # Any of the route's own keys, for this call.
    overrides: Json


class ModelAnswer(TypedDict):
    # The provider's answer, whole.
    response: Json
    # Of a chat call: what the model said, as one string, and what it only thought.
    text: str
    reasoning: str
    seconds: float
    profile: str
    provider: str
    model: str
    attempts: int


class _ServiceCall(TypedDict):
    name: str
    arguments: Json


class ServiceCall(_ServiceCall, total=False):
    """Without `plugin`, the service is the runtime's own or that of its one provider."""

    plugin: str
    request_id: str


class _ForAdmin(TypedDict, total=False):
    # That of the admin's message which the plugin is answering.
    request_id: str


class Mute(_ForAdmin):
    group_id: Id
    until: float


class SecretWrite(TypedDict):
    path: list[str]
    value: Any
    delete: bool


class Reload(_ForAdmin):
    plugins: bool


class Named(TypedDict):
    name: str


# The runtime calls these. `x.cancel`, with an `id`, also asks a plugin to drop a request.
UPDATE: Method[State, None] = Method("x.update")
INVOKE: Method[Invocation, Outcome] = Method("x.invoke")
# Given settings as in `State`, the plugin says what is wrong by key. It need not have started.
CHECK_SETTINGS: Method[dict[str, Json], dict[str, str]] = Method("x.settings.check")

# A plugin calls these.
JOIN: Method[Json, State] = Method("x.join")
DECLARE: Method[Declaration, None] = Method("x.declare")
SEND: Method[Send, Sent] = Method("x.send")
RECEIVE: Method[Received, bool] = Method("x.receive")
READ_SESSION: Method[SessionRead, Session | None] = Method("x.session.read")
WRITE_SESSION: Method[SessionWrite, None] = Method("x.session.write")
READ_HISTORY: Method[HistoryRead, list[Context]] = Method("x.history.read")
READ_MESSAGE: Method[MessageRead, Context | None] = Method("x.message.read")
# As base64.
READ_PICTURE: Method[PictureRead, str] = Method("x.picture.read")
CALL_MODEL: Method[ModelCall, ModelAnswer] = Method("x.model.call")
CALL_SERVICE: Method[ServiceCall, Any] = Method("x.service.call")
MUTE: Method[Mute, None] = Method("x.mute")
WRITE_SECRET: Method[SecretWrite, None] = Method("x.secret.write")
RELOAD: Method[Reload, None] = Method("x.reload")
WITHDRAW_OUTPUT: Method[Named, None] = Method("x.output.withdraw")
