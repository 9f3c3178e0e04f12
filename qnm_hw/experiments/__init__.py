"""The table of experiments, and the commands that work on a stored run of any kind."""
