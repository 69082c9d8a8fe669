"""Chat: a conversation's state, the grammar of its commands, and the platform's replies."""
