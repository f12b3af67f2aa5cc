"""Install, upgrade and remove plugins, without loss."""
