"""What becomes of the journal's text: it is masked, queued, and kept in files."""
