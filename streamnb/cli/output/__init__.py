"""These modules write to the terminal and the log."""
