"""What BACK is measured against, behind the same interface."""
