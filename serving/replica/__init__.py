"""What one server process holds and does, with no HTTP and no Ray. Start at `service.py`."""
