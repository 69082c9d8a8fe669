"""What a host does with missions' files outside of jobs."""
