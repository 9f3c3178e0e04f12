"""From counts to overlaps with error bars."""
