"""Run a Lua plugin as the kernel would, but in a process of its own."""
