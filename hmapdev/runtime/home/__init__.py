"""The home folder: its configuration, and the code and versions that it holds."""
