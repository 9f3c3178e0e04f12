"""Example job files, which `qnm init` copies."""
