import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs" / "export.md"


@pytest.mark.slow
def test_the_manuals_way_from_a_pretrained_model_to_each_file(tmp_path, monkeypatch):
    for package in ("transformers", "onnxscript", "onnxruntime"):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    section = PAGE.read_text().split("\n## ")[1]
    exec("\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), {})
    assert {"model.pt2", "model.onnx", "compiled.pt2"} <= {each.name for each in tmp_path.iterdir()}
