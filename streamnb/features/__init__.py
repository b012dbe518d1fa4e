"""Text, mail or a record in, sparse features out.

Stored counts are keyed by these fingerprints, so any change to how features are made needs a new
`VERSION`, and the old way has to stay for the models that record the old one.
"""

VERSION = 1
