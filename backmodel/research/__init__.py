"""The papers' models and files. The rest of the package loads them by name, when asked to."""
