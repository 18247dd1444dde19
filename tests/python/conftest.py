import os
import sys
from pathlib import Path

import pytest

pytest.importorskip("symshape", reason="the package is not built; tools/test does that")


@pytest.fixture(autouse=True)
def headers_for_inductor(monkeypatch):
    """conda's torch looks for its headers in the running environment, which here is another one."""
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(Path(sys.base_prefix, "include")), prepend=os.pathsep)
