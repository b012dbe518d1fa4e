"""Format 1, as release 1 stored it. These files only read, and what they make of its bytes never changes."""
