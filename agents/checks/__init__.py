"""Running the checks that read files."""
