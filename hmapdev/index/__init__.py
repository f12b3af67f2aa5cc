"""Static indexes: publish bundles to one, and find and fetch them from it."""
