"""`backmodel batch`: `classify` on Ray Data."""
