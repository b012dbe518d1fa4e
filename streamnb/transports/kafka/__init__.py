"""On Kafka, each replica consumes its share of the input, and every replica folds the same journal topic."""
