"""What the runtime and plugins must agree on about settings. `resolver` decides each value."""
