"""Extractors, by name and version: text, mail or records in, sparse features out."""
