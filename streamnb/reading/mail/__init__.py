"""These modules read a mail: its MIME structure, its headers and its text."""
