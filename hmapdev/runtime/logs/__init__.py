"""The journal, and what becomes of its text: it is masked, queued, and kept in files."""
