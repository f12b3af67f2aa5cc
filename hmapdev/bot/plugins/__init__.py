"""The bot's side of the plugins: what they declare, and the calls in both directions."""
