import os

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("SYMSHAPE_SLOW"):
        pytest.skip("slow; set SYMSHAPE_SLOW=1")
