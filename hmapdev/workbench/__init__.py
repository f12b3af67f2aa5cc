"""Put projects, the runtime and the bot together, for `run`, `dev`, `call`, `say` and tests."""
