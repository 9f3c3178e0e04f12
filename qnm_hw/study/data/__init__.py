"""A job's samples: their states and labels, from a bath or from the user's files."""
