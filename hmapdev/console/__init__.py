"""The web page, and the management routes that need more than the runtime."""
