"""The tables of docs/research/papers.md."""
