"""Write a chat bot: commands, patterns, notices, sends, questions and models."""

from homeagent.chat.bot import Chat
from homeagent.chat.incoming import Message, Notice
from homeagent.chat.parts import Reply, image, mention, quote, segment
from homeagent.chat.sending import Receipt, SendError

__all__ = [
    "Chat",
    "Message",
    "Notice",
    "Receipt",
    "Reply",
    "SendError",
    "image",
    "mention",
    "quote",
    "segment",
]
