"""These modules carry out the commands that need more than a few lines."""
