"""An event model estimates P(message | class) from a count table. Classifiers and clusters share them.

Some estimators are pickled with their attributes, so users' stored pickles name these classes, their modules and their
attributes. Renaming any of those needs a migration.
"""
