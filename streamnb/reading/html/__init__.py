"""These modules find the text that a browser would show of an HTML body."""
