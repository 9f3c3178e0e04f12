"""`qnm check`: what rounds, tiles and the estimate of the bill assume, measured on a device."""
