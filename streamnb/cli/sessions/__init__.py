"""A session is a command's way to the state: it opens the folder, or asks the daemon that holds it."""
