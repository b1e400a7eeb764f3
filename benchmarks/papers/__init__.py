"""The tables of docs/papers.md."""
