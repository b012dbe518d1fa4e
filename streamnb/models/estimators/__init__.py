"""These modules offer the models as River and scikit-learn estimators."""
