import pytest

from command import program, propagate, report_of, sizes, symshape

SOURCE = program("x: f32[n, 3]", "y = x.t()  # größe\ntorch.cat([y, y], 1)")


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.encode("utf-8-sig"),
        SOURCE.encode("utf-16"),
        SOURCE.encode("latin-1"),
        SOURCE.replace("    ", "\t").encode(),
        SOURCE.rstrip().encode(),
        f"It fails for me:\n```python\n{SOURCE}```\nAny idea?".encode(),
    ],
)
def test_text_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved)
    assert sizes(report_of(tmp_path / "saved")) == [3, "2*n"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("hello", "there is no graph in it"),
        ("\0\1\2", "neither a .pt2 archive nor FX text"),
        (SOURCE.replace("return (result,)", ""), ":1:1: forward() has no return"),
        (SOURCE.replace("[y, y]", "[y, z]"), ":3:28: z is not defined"),
        (SOURCE.replace("[y, y]", "[y, y"), ":3:"),
        (SOURCE.replace("f32", "f33"), "f33 is no dtype"),
        (SOURCE.replace(': "f32[n, 3]"', ""), "the input x has no sizes"),
        (SOURCE.replace("3]", "3][1]"), "1 strides for 2 sizes"),
        (SOURCE.replace("x.t()", "(" * 5000 + "x" + ")" * 5000), "nested"),
    ],
)
def test_unreadable_text_names_the_cause_and_the_place(tmp_path, text, cause):
    (tmp_path / "bad.py").write_text(text)
    message = symshape("shapes", "bad.py", status=2, cwd=tmp_path).stderr
    assert "bad.py" in message and cause in message


def test_nothing_in_a_file_is_executed(tmp_path):
    marker = tmp_path / "marker"
    assert propagate("x: f32[3]", f"open('{marker}', 'w')")["error"]["kind"] == "unsupported"
    assert not marker.exists()


def test_annotations_of_intermediate_values_are_no_input():
    assert sizes(propagate("x: f32[n]", 'y: "f32[99]" = x + 1\ny * 2')) == ["n"]


def test_a_name_that_is_assigned_again_gets_a_number():
    report = propagate("x: f32[n]", "x = x.repeat(2)\nreturn (x,)")
    assert (sizes(report, "x"), sizes(report, report["outputs"][0])) == (["n"], ["2*n"])
