import os
import sys

import pytest

from older_torch import REFERENCE, difference


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("SYMSHAPE_SLOW"):
        pytest.skip("slow; set SYMSHAPE_SLOW=1")
    torch = sys.modules.get("torch")
    if torch and torch.__version__ < REFERENCE and (reason := difference(item.nodeid)):
        pytest.skip(f"this torch is older than {REFERENCE}: {reason}")
