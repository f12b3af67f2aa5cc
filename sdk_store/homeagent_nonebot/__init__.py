"""Run a set of plugins on the real NoneBot 2, with the bot in place of a QQ client."""
