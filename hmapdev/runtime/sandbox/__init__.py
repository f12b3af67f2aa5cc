"""What a plugin may reach, and how Linux holds it to that."""
