"""Job files and what is done with their runs: scores, predictions, comparisons, exports and reports."""
