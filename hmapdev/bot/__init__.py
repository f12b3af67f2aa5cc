"""Chat for every framework: messages in, handlers called, replies out."""
