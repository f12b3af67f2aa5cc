"""What the SDK's proxies call. Each module is imported when a plugin first needs it."""
