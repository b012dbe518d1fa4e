"""`python -m streamnb` runs the command line."""

from streamnb.cli.main import main

main()
