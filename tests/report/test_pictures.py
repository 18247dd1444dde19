import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest

from command import ROOT, program, symshape

SVG = "{http://www.w3.org/2000/svg}"
FROM_TENSOR, FROM_DATA = "#0550ae", "#a8400b"
MARKUP = """<b>&amp;"'\\N]]>"""

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def texts(element, colour=None):
    found = (each for each in element.iter(f"{SVG}text") if colour in (None, each.get("fill")))
    return ["".join(each.itertext()).replace("\xa0", " ").strip() for each in found]


def marked(box, colour):
    return [size.rstrip(",]") for size in texts(box, colour)]


def drawn(path):
    """Each box of the rendered graph, by the name of its value."""
    source = symshape("shapes", "--dot", path).stdout
    done = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, text=True, check=True)
    assert not done.stderr
    groups = ElementTree.fromstring(done.stdout).iter(f"{SVG}g")
    return {texts(group)[0]: group for group in groups if group.get("class") == "node"}


@needs_graphviz
def test_dot_marks_the_sizes_that_were_resolved_from_a_tensor():
    boxes = drawn(ROOT / "examples" / "pad.py")
    assert set(boxes) == {"a", "b", "sizes", "target", "spare", "padded_a", "padded_b", "batch"}
    for name in ("padded_a", "batch"):
        assert marked(boxes[name], FROM_TENSOR) == [f"32*((max({d}0, {d}1) + 31)//32)" for d in "hw"]
    assert not texts(boxes["spare"], FROM_TENSOR)


@needs_graphviz
def test_dot_tells_a_size_from_data_from_one_that_an_item_gave(tmp_path):
    body = "k = torch.tensor(x.size(0) + 1).item()\nknown = x.new_zeros(k, 2)\nx[x > 0]"
    (tmp_path / "graph.py").write_text(program("x: f32[n]", body))
    boxes = drawn(tmp_path / "graph.py")
    assert marked(boxes["known"], FROM_TENSOR) == ["n + 1"] and not texts(boxes["known"], FROM_DATA)
    assert marked(boxes["result"], FROM_DATA) == ["u0"] and not texts(boxes["result"], FROM_TENSOR)


@needs_graphviz
def test_dot_draws_a_subgraph_and_keeps_a_files_text_as_text(tmp_path):
    (tmp_path / "graph.py").write_text(f"""class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[n]"):
        # File: {MARKUP}.py:3 in forward, code: y = f(x)
        y = torch.ops.higher_order.wrap_with_set_grad_enabled(False, self.region, x)
        return (y,)

    class region(torch.nn.Module):
        def forward(self, inner):
            doubled = inner.repeat(2)
            return (doubled,)
""")
    boxes = drawn(tmp_path / "graph.py")
    assert "f32[2*n]" in "".join(texts(boxes["doubled"]))
    assert f"{MARKUP}.py:3" in "".join(texts(boxes["y"]))


def test_the_plot_names_the_largest_tensors_of_the_peak(tmp_path):
    body = (
        "dead = x.repeat(2)\nsmall = dead.sum()\nwide = x.repeat(3)\nwider = wide.double()\nwider.sum() + small"
    )
    (tmp_path / "graph.py").write_text(program("x: f32[n]", body))
    symshape("cost", "--dim=n=256", "--plot", tmp_path / "plot.svg", tmp_path / "graph.py")
    words = texts(ElementTree.parse(tmp_path / "plot.svg").getroot())
    legend = [word for word in words[words.index("Live at the peak") + 1 :] if word]
    assert legend == ["6.00 KiB", "wider", "f64[768]", "3.00 KiB", "wide", "f32[768]", "4 B", "small", "f32[]"]


def test_the_plot_keeps_a_files_text_as_text(tmp_path):
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential()
    model.add_module("marked", torch.nn.ReLU())
    torch.export.save(torch.export.export(model, (torch.ones(4),)), tmp_path / "plain.pt2")
    path = tmp_path / "<a&b>.pt2"
    with zipfile.ZipFile(tmp_path / "plain.pt2") as plain, zipfile.ZipFile(path, "w") as marked:
        for name in plain.namelist():
            marked.writestr(name, plain.read(name).replace(b",marked,", b",<b>&lt\\u0001</text>,"))
    symshape("cost", "--plot", tmp_path / "plot.svg", path)
    words = texts(ElementTree.parse(tmp_path / "plot.svg").getroot())
    assert "<b>&lt\\x01</text>" in words and "Live memory of <a&b>.pt2" in words
