"""The pipeline, the fold, the history and live quality, and read-only views of them."""
