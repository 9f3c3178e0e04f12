"""The circuit-centric classifier of Schuld, Bocharov, Svore and Wiebe."""
