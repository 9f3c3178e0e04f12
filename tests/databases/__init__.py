"""Databases as each released format wrote them, and the script that writes the next."""
