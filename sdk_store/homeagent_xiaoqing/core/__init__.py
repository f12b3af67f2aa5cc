"""What a plugin imports as `core`. `hmapdev check` accepts the names that these modules have."""
