"""What ten times the nodes cost `symshape shapes --json`, as a whole process."""

import itertools

from measuring import COMMAND, WORK, Table, whole_process

ATEN = "torch.ops.aten"


def layers(count):
    steps = (
        f"{ATEN}.mm.default({{}}, w)",
        f"{ATEN}.relu.default({{}})",
        f"{ATEN}.add.Tensor({{}}, a)",
        f"{ATEN}.view.default({{}}, [-1, 8])",
    )
    return (f"v{i + 1} = {step.format(f'v{i}')}" for i, step in zip(range(count), itertools.cycle(steps)))


def cats(count):
    return (
        f"v{i + 1} = {ATEN}.cat.default([v{i}, {other}])"
        for i, other in zip(range(count), itertools.cycle("abc"))
    )


def data_symbols(count):
    """Each length comes from data, is asserted to lie within the last one, and cuts the tensor."""
    for i in range(count):
        yield f"u_{i} = {ATEN}.item.default({ATEN}.select.int(lengths, 0, {i}))"
        yield f"{ATEN}._assert_scalar.default(u_{i} >= 0, 'negative')"
        yield f"{ATEN}._assert_scalar.default(u_{i} <= {ATEN}.sym_size.int(v{i}, 0), 'too long')"
        yield f"v{i + 1} = {ATEN}.slice.Tensor(v{i}, 0, 0, u_{i})"


def measure(statements, count):
    path = WORK / "growth.py"
    inputs = (
        'v0: "f32[n, 8]", w: "f32[8, 8]", a: "f32[n, 8]", b: "f32[m, 8]", c: "f32[k, 8]", lengths: "i64[1000]"'
    )
    path.write_text(
        f"def forward(self, {inputs}):\n"
        + "".join(f"    {line}\n" for line in statements(count))
        + f"    return (v{count},)\n"
    )
    return whole_process(COMMAND, "shapes", "--json", path, tries=5)


table = Table("program", "count", "ms", "growth", "MB", "growth")
for statements, counts in [
    (layers, (10**4, 10**5, 10**6)),
    (cats, (10**4, 10**5, 10**6)),
    (data_symbols, (10, 100, 1000)),
]:
    before = None
    for count in counts:
        now = measure(statements, count)
        time, memory = (table.ratio(*each) for each in zip(now, before, strict=True)) if before else ("", "")
        table.row(
            statements.__name__.replace("_", " "),
            f"{count:,}",
            f"{now[0] * 1e3:,.1f}",
            time,
            f"{now[1] / 1e6:,.0f}",
            memory,
        )
        before = now
