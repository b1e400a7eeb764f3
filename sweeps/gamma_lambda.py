#!/usr/bin/env python3
"""The sweep as a Ray job: `ray job submit sweeps/gamma_lambda.py`.

It takes the flags of `backmodel sweep`. To give any, put `--` before this file's name.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    checkout = Path(__file__).resolve().parent.parent

    # A head started as `.venv/bin/ray` gives its jobs the system's Python, which has no Ray.
    venv = checkout / ".venv"
    if find_spec("ray") is None and venv.exists() and Path(sys.prefix) != venv:
        python = str(venv / "bin/python")
        os.execv(python, [python, *sys.argv])

    # Python puts this file's folder first. A job needs the checkout that it was sent with.
    sys.path[0] = str(checkout)

    from backmodel.cli import run
    from sweeps.cli import sweep

    run(sweep)
