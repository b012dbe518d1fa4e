"""Files and standard input: every INPUT format gives messages, each with its place."""
