"""Other models that label a stored task's unlabelled texts."""
