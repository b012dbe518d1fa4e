"""The fold applies the journal's entries to the models. Nothing else changes a model."""
