"""This package finds clusters by Autoclass, which is Naive Bayes with the class hidden.

Here a cluster is also called a class, and `shares` are EM's responsibilities: P(class | message), with a row for each
message. The `Autoclass` estimator is pickled with its attributes, so users' stored pickles name `Mixture`,
`new_events`, `Covariant`, `Numbers`, `Fit` and `Gaussians`, with their modules and attributes. Renaming any of those
needs a migration.
"""
