"""What a home holds of each plugin, and how that changes without loss."""
