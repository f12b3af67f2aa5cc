"""The one simulated chat, for `say`, `dev`, tests and the console."""
