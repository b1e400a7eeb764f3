"""Measurements on public data. `python -m benchmarks.quality --help` says how to run them."""
