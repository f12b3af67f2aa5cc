"""The way in: from admitting an event to the handler that takes it."""
