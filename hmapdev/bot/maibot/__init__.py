"""MaiBot's ways: its hooks, and the history, tables and other services that its plugins use."""
