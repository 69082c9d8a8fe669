"""Claude, and any other server that speaks the Messages API. Only this package imports the `anthropic` SDK."""
