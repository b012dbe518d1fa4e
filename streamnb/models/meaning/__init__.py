"""The meaning term is a Gaussian class model on messages' vectors. It is part of the margin model's blend."""
