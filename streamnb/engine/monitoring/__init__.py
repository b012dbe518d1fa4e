"""These modules measure how well a model is doing: its quality, what is sure, and drift."""
