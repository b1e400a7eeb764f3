"""What a task makes of unlabelled texts."""
