"""Counts for and against each class, learned from the mistakes and near misses."""
