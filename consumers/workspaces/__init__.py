"""What is done for a workspace as a whole."""
