"""XiaoQing's ways: who makes small talk, and what its plugins may ask of the whole bot."""
