"""The pipeline takes messages to predictions, journal entries and the history."""
