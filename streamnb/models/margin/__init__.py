"""The margin learner keeps counts for and against each class, and learns them from its mistakes and near misses."""
