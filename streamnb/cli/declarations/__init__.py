"""Every command is declared here with its flags, and its docstring is its help text.

A command imports what it needs only when it runs. That keeps `--help` quick, and lets a command that only talks to a
running daemon do without numpy.
"""
