"""What the runtime needs to serve HTTP, and to call out."""
