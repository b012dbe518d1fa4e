"""This package serves the HTTP API and the console."""
