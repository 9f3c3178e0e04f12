"""What all results share: tables, the page and the style of figures."""
