"""The way out of a sandbox: a proxy for the hosts that a mission allows."""
