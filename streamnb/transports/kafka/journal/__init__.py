"""These modules write and fold the journal topic, and keep its snapshots in a topic too."""
