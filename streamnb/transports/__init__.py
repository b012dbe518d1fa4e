"""Transports are thin adapters from the engine to files, Kafka, HTTP, spamd and Prometheus. None imports another."""
