"""The SDK store, which upstream's tool can share."""
