"""Version 2 of the mail features: what the recipient sees. Once released, none of its results may change."""
