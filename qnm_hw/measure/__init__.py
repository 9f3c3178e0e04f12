"""From a request to stored counts: reuse, consent, the cap and resuming."""
