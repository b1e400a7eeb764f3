"""The decision APIs: one input and several typed questions, in two vendors' shapes."""
