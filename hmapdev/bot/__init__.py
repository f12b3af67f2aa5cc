"""The bot: chat messages in, plugins' handlers called, replies out.

`pipeline.py` has the steps that a message takes, and `core.py` fills them with what needs no
framework. Each framework joins from a folder of its own, and only `assembly.py` names those.
"""
