"""`python -m serving.batch`, for a Ray job whose code comes with `--working-dir`."""

from backmodel.cli import run
from serving.batch.cli import batch

run(batch)
