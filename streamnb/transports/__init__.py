"""Thin adapters between the engine and files, Kafka, HTTP, spamd and Prometheus. None imports another."""
