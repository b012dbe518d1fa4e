"""This package is the `streamnb` command: it loads the config, wires the daemon up, and writes to the terminal."""
