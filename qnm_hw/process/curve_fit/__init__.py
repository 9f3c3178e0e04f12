"""The fit of one curve: a coherence, a population or a distance."""
