"""These modules read format 1, which release 1 stored."""
