"""Parse arguments, show progress, set the exit code. Heavy imports wait until a command runs."""
