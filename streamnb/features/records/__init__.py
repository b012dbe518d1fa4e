"""These modules turn a record's attributes into features."""
