"""The figures, table and claims of Tancara et al. (arXiv:2209.11655)."""
