"""Autoclass: Naive Bayes with the class hidden."""
