"""A folder for each family of models, all behind one protocol; and the River estimators."""

from streamnb.models.release_1 import alias_modules

alias_modules()
