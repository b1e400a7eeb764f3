"""A prepared task as a Python project of its own. `project` writes it, and `task` runs in it."""
