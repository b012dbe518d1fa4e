"""Migrations turn what an earlier release stored into today's types. No other package knows about releases."""
