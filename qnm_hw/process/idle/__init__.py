"""The causes of an idle qubit's memory."""
