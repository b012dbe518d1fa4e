"""The spam filter scores mail, and calibrates its scores into probabilities and verdicts."""
