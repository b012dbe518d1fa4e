"""Version 1 of the features. Stored counts are keyed by what this code makes, so none of its results may change."""
