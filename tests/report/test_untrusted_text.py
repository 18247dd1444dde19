"""Whatever a file says stays text: in JSON, in the Python that is written, and on the terminal."""

import ast
import json
import zipfile

import pytest

from archives import model, node, subgraph, zipped
from command import program, symshape

# A title, a C1 escape, a change of direction, a line separator, and ways out of strings and comments.
HOSTILE = "\x1b]0;t\x07\x9b2J\x7f\u202e\u2028\u2029\U000e0001\r'\"\\\nplanted()\n#"
RELU = node("aten.relu.default", "y", self="x")


def printed(*arguments):
    done = symshape(*arguments, status=None)
    assert all(c == "\n" or c.isprintable() for c in done.stdout + done.stderr), ascii(done)
    assert "\nplanted" not in done.stdout + done.stderr
    return done


def names_in(python):
    return [each.id for each in ast.walk(ast.parse(python)) if isinstance(each, ast.Name)]


def traced_from(call):
    line = HOSTILE.replace("\n", "")
    return {**call, "metadata": {"stack_trace": f'File "{HOSTILE}", line 3, in forward\n    {line}'}}


def assertion(condition):
    return node(
        "aten._assert_scalar.default", {"as_none": True}, self=condition, assert_msg={"as_string": HOSTILE}
    )


def untaken(call):
    """A program that propagates although it holds that call."""
    branches = {"then": subgraph("then", RELU), "otherwise": subgraph("otherwise", call)}
    operands = {"as_tensors": [{"name": "x"}]}
    return model(node("higher_order.cond", "y", pred={"as_bool": True}, **branches, operands=operands))


SIZE = node("aten.sym_size.int", "s", self="x", dim={"as_int": 0})
VALID = {
    "source line": model(traced_from(RELU)),
    "string": model(
        SIZE, node("_operator.ge", "s1", a="s", b={"as_int": 3}), traced_from(assertion("s1")), RELU
    ),
    "target": untaken({**RELU, "target": HOSTILE}),
    "target with a namespace": untaken({**RELU, "target": "python::" + HOSTILE}),
    "target that is a function": untaken({**RELU, "target": "planted"}),
}
INVALID = {
    "failing assert": model(traced_from(assertion({"as_bool": False})), RELU),
    "unknown operator": model({**RELU, "target": HOSTILE}),
    "keyword": model(node("aten.relu.default", "y", **{HOSTILE: "x"})),
    "name": model(node("aten.relu.default", HOSTILE, self="x")),
    "graph's name": model(node("higher_order.wrap", "y", body=subgraph(HOSTILE, RELU), x="x")),
    "device": model(node("aten.to.device", "y", self="x", device={"as_device": {"type": HOSTILE}})),
    "entry": {f"models/{HOSTILE}.json": "{"},
}
TEXTS = {
    "annotation": f"def forward(self, x: {'f32[3]' + HOSTILE!r}):\n    return x\n",
    "symbol": f"def forward(self, x: {f'f32[Symbol({HOSTILE!r})]'!r}):\n    return x\n",
    "record": program("x: f32[3]", f"y: {HOSTILE!r} = x.relu()\nreturn (y,)"),
    "attribute": program("x: f32[3]", f"getattr(x, {HOSTILE!r})"),
    "comment": program("x: f32[3]", f"# File: {HOSTILE[:14]} in f, code: {HOSTILE[:14]}\nx.view(2)"),
    "token": program("x: f32[3]", "x \x9b"),
}
COMMANDS = ["shapes", "shapes --why y", "shapes --why none", "shapes --trust-recorded", "cost", "check", "fold"]
FILES = {name: zipped(entries) for name, entries in (VALID | INVALID).items()}
FILES |= {name: text.encode() for name, text in TEXTS.items()}


@pytest.mark.parametrize("place", FILES)
def test_no_output_can_drive_the_terminal(place, tmp_path):
    path = tmp_path / HOSTILE
    path.write_bytes(FILES[place])
    for command in COMMANDS:
        done = printed(*command.split(), path)
        assert done.stdout or done.stderr
    assert "\\x1b]0;t" in printed("check", tmp_path).stdout
    for command in "shapes", "check":
        assert json.loads(printed(command, "--json", path).stdout.splitlines()[0])["file"] == str(path)


def test_json_gives_a_string_back_as_it_was(tmp_path):
    (tmp_path / "file").write_bytes(FILES["failing assert"])
    assert json.loads(printed("shapes", "--json", tmp_path / "file").stdout)["error"]["message"] == HOSTILE


@pytest.mark.parametrize("command", ["shapes", "fold"])
@pytest.mark.parametrize("place", VALID)
def test_a_string_does_not_become_python_code(place, command, tmp_path):
    (tmp_path / "file").write_bytes(FILES[place])
    text = symshape(command, tmp_path / "file").stdout
    assert "planted" in text
    assert "planted" not in names_in(text)


def test_the_names_of_entries_are_never_paths(tmp_path):
    folder = tmp_path / "a" / "b"
    folder.mkdir(parents=True)
    entries = {name.removeprefix("m/"): data for name, data in model(RELU).items()}
    entries |= {"../outside": b"1", "models/../../../outside": b"2", str(tmp_path / "absolute"): b"3"}
    (folder / "in.pt2").write_bytes(zipped(entries))
    symshape("fold", "in.pt2", "-o", "out.pt2", cwd=folder)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "b", "in.pt2", "out.pt2"]
    assert zipfile.ZipFile(folder / "out.pt2").namelist() == list(entries)


def test_a_constant_is_not_read_from_outside_the_archive(tmp_path):
    entries = model(node("aten.sum.default", "t", self="c"), node("aten.item.default", "s", self="t"), RELU)
    (tmp_path / "file").write_bytes(zipped(entries))
    assert 's: "Sym(7)"' in symshape("shapes", tmp_path / "file").stdout
    (tmp_path / "outside").write_bytes(entries["m/data/constants/tensor_0"])
    config = {"config": {"c": {"path_name": "../../outside"}}}
    entries["m/data/constants/model_constants_config.json"] = json.dumps(config)
    (tmp_path / "file").write_bytes(zipped(entries))
    assert 's: "Sym(u0)"' in symshape("shapes", "file", cwd=tmp_path).stdout


@pytest.mark.parametrize("place", ["source line", "target that is a function"])
def test_nor_does_it_in_a_minified_script(place, tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "file").write_bytes(FILES[place])
    out = tmp_path / "out.py"
    assert (
        printed(
            "minify", tmp_path / "file", "-o", out, "--", "sh", "-c", '! grep -q planted "$0"', "{}"
        ).returncode
        == 0
    )
    assert "planted" in out.read_text()
    assert "planted" not in names_in(out.read_text())
