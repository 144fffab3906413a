"""The environment in which a reader would run the manual's commands."""

import os
import sys
from pathlib import Path

from tests.harness import fanq_binary
from tests.harness.binary import fanq_environment


def readers_environment(**variables):
    """`fanq` is the binary under test, and `python3` has the clients."""
    path = f"{fanq_binary().parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    quiet = {"PYTHONWARNINGS": "ignore:BlockingConnection is deprecated", "no_proxy": "127.0.0.1"}
    return fanq_environment({"PATH": path, **quiet, **variables})
