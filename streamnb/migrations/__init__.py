"""Migrations turn what an earlier release stored into today's types. No other package reads those formats."""
