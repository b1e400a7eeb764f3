"""The sweep's own error."""

from backmodel.errors import BackmodelError


class SweepError(BackmodelError):
    """A sweep cannot start, resume or reach a result."""
