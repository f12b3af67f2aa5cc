"""XiaoQing's ways: its fixed replies, its built-in commands, and who makes small talk."""
