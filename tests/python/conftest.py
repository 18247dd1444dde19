import pytest

pytest.importorskip("symshape", reason="the package is not built; tools/test does that")
