"""The tables of docs/speed.md: the product and its peers in one run, on the same cores."""
