"""The non-Markovianity of unknown processes on one qubit, from a file or a probe."""
