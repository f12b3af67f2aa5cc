"""The management API, and its client."""
