"""These modules consume the input topics, and commit each batch in one transaction."""
