"""The history is this process's record of what it scored, for search, review and late labels."""
