"""These modules read files and standard input. Every format gives messages, each with the place where it was found."""
