"""Speed-ups of large programs, each built by its own build system."""
