"""The `streamnb` command: config, wiring and terminal output."""
