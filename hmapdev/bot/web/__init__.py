"""The bot's HTTP routes: the OneBot endpoint, and its part of the management API."""
