"""The HTTP side. Every route turns its request into a `Job` for the `Service`."""
