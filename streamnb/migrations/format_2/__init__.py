"""These modules read format 2, which release 2 stored."""
