#!/usr/bin/env python3
"""The sweep as a Ray job. It takes the flags of `backmodel sweep`.

ray job submit sweeps/gamma_lambda.py
ray job submit --working-dir . -- sweeps/gamma_lambda.py --data /data/tickets.csv
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts this file's folder first. A job needs the checkout that it was sent with.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

    from backmodel.cli import run
    from sweeps.cli import sweep

    run(sweep)
