"""Views answer questions about the models and the history, and change nothing."""
