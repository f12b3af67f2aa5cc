from homeagent.wire import extensions as x

MAX_MESSAGE_TEXT_LENGTH = x.MAX_TEXT_LENGTH
EXIT_COMMANDS_SET = frozenset(x.EXIT_WORDS)
