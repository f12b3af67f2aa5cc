"""The bot: chat messages in, plugins' handlers called, replies out.

The modules here know no framework. `policy.py` says what they leave to one, `xiaoqing/` and
`maibot/` supply it, and only `assembly.py` names those two.
"""
