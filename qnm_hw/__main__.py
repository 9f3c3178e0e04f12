"""`python -m qnm_hw` is the `qnm` command."""

from qnm_hw.cli.main import main

main()
