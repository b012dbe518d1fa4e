"""These modules keep the fold on disk, and feed it each entry once the journal has it."""
