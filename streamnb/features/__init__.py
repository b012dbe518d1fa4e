"""An extractor, known by its name and version, turns text, mail or records into sparse features."""
