"""Taking text out of the log while its hash chains stay whole."""
