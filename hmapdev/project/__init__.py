"""Read a plugin's folder into one `Project`, check it, or make a new one."""
