"""A workspace's tokens and agents, the receipts of its requests, and the store's signing keys."""
