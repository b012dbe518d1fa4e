"""An event model estimates P(message | class) from a count table. Classifiers and clusters share them."""
