"""From counts to values with error bars."""
