"""The symshape command that pip installs."""

import os
import signal
import sys
import warnings

from .. import _engine


def main() -> int:
    # Python's handlers would wait for the command to return.
    for each in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(each, signal.SIG_DFL)
    warnings.simplefilter("ignore")  # Those of kernels, as the command does without Python.
    return _engine.main([os.fsencode(each) for each in sys.argv])
