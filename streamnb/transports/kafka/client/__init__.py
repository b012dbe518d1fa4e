"""These modules connect to Kafka and prepare its topics."""
