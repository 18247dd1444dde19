"""Small programs that write through views, made from seeds, whose exported forms are compared with eager.

`python tests/aliasing_programs.py FIRST COUNT [SUBJECT]` runs that many seeds, and with a COUNT of 1 prints the
program. The subject is "core", which is the default, "export", or a back end of symshape.compile.
"""

import collections
import io
import random
import sys
import textwrap
import warnings

import symshape
import torch

SIZES = [(4, 5), (3, 3), (6, 2), (1, 4), (2, 1)]

# {a} and {b} are tensors that the program has.
VIEWS = [
    *("{a}[0]", "{a}[-1]", "{a}[1:]", "{a}[:-1]", "{a}[::2]", "{a}[..., 1:]", "{a}[..., 0]", "{a}[None]"),
    *("{a}.transpose(0, -1)", "{a}.unsqueeze(-1)", "{a}.detach()", "{a}.diagonal()", "{a}.narrow(0, 0, 1)"),
    *("{a}.view(-1)", "{a}.reshape(-1)", "{a}.flatten()", "{a}.contiguous()", "{a}.float()", "{a}.mT"),
    *("{a}.split([1, {a}.shape[0] - 1])[1]", "{a}.tensor_split(2)[0]", "{a}.movedim(0, -1)", "{a}.squeeze(0)"),
    *("{a}.view(torch.int32).view(torch.float32)", "{a}.unfold(0, 1, 1)", "{a}.expand_as({a})"),
    *("{a}.unflatten(0, (1, -1))", "{a}.as_strided((1,), (1,))", "{a}.view_as({a})"),
]
NEW = [
    *("{a} + 1", "{a}.clone()", "{a} * {b}.sum()", "{a}.flip(0)", "torch.zeros_like({a})", "{a}.double()"),
    *(
        "torch.cat([{a}, {a}])",
        "{a}.cumsum(-1)",
        "{a}.long()",
        "{a}.new_ones(m, n)",
        "torch.stack([{a}, -{a}])",
    ),
]
WRITES = [
    *("{a}.add_(1)", "{a}.mul_(-2)", "{a}.zero_()", "{a}.fill_(n)", "{a}.copy_({b}.sum())", "{a}.relu_()"),
    *("{a} -= {a}.flip(0)", "{a}[0] = 7", "{a}[{a} > 2] = -1", "{a}[..., -1] += 3", "{a}[[0]] = {b}.sum()"),
    *("{a}.clamp_(-3, 3)", "{a}.masked_fill_({a} < 0, 5)", "torch.neg({a}.clone(), out={a})", "{a}.tril_()"),
    *("{a}.index_add_(0, torch.tensor([0]), {a}[:1].clone())", "torch._foreach_add_([{a}], 2)"),
    *("{a}.fill_diagonal_(4)", "{a}.cumsum_(0)", "{a}[:1] = {a}[-1:].clone()", "{a}.transpose_(0, -1)"),
]
QUESTIONS = ["n > 2", "m < n", "{a}.sum() > 0"]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("state", torch.arange(6.0).view(2, 3))


def arguments(n, m):
    generator = torch.Generator().manual_seed(10 * n + m)
    return [torch.randint(-4, 6, size, generator=generator).float() for size in ((n, m), (m, n, 2))]


def model_of(source):
    scope = {"torch": torch}
    exec(source, scope)
    return type("Generated", (Model,), {"forward": scope["forward"]})()


def source_of(lines, results):
    body = ["n, m = x.shape", "s = self.state", *lines, f"return {', '.join(results)},"]
    return "def forward(self, x, y):\n" + textwrap.indent("\n".join(body), "    ")


def generate(seed):
    """A statement that eager refuses on the example is dropped."""
    rng, names, lines = random.Random(seed), ["x", "y", "s"], []
    for _ in range(rng.randint(3, 14)):
        operands = {"a": rng.choice(names[-3:] if rng.random() < 0.6 else names), "b": rng.choice(names)}
        kind, name = rng.choices([VIEWS, NEW, WRITES], [4, 2, 4])[0], f"t{len(names)}"
        line = rng.choice(kind) if kind is WRITES else f"{name} = {rng.choice(kind)}"
        if kind is WRITES and rng.random() < 0.12:
            line = f"if {rng.choice(QUESTIONS)}:\n    {line}"
        try:
            unconditional = line.split("\n    ")[-1].format(**operands)
            model_of(source_of([*lines, unconditional], ["x"]))(*arguments(*SIZES[0]))
        except (RuntimeError, IndexError):
            continue
        lines.append(line.format(**operands))
        names += [name] * (kind is not WRITES)
    return source_of(lines, rng.sample(names, rng.randint(1, 3)))


def reloaded(model, decompose):
    dynamic_shapes, file = ({0: "n", 1: "m"}, {0: "m", 1: "n"}), io.BytesIO()
    program = symshape.export(model, arguments(*SIZES[0]), dynamic_shapes=dynamic_shapes, decompose=decompose)
    if decompose:
        calls = (node.target for node in program.graph.nodes if hasattr(node.target, "_schema"))
        assert not any(each._schema.is_mutable for each in calls)
    torch.export.save(program, file)
    file.seek(0)
    return torch.export.load(file).module()


def observe(function, size):
    args = arguments(*size)
    with torch.no_grad():
        function.state.set_(Model().state)
        return [each.clone() for each in (*function(*args), *args, function.state)]


def judge(seed, subject="core"):
    """Gives "refused", "partly" or "whole", by the sizes that are served, and raises if a result is wrong."""
    source, is_export = generate(seed), subject in ("core", "export")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = model_of(source)
            made = reloaded(model, subject == "core") if is_export else symshape.compile(model, subject)
    except symshape.UnsupportedError:
        return "refused"
    verdict = "whole"
    for size in SIZES:
        try:
            expected = observe(model_of(source), size)
        except (RuntimeError, IndexError):
            continue
        try:
            found = observe(made, size)
        except (RuntimeError, AssertionError):
            if size == SIZES[0] or not is_export:
                raise
            verdict = "partly"
            continue
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
    return verdict


def main(first, count, subject="core"):
    verdicts = collections.Counter()
    for seed in range(int(first), int(first) + int(count)):
        if count == "1":
            print(generate(seed), judge(seed, subject), sep="\n")
            return 0
        try:
            verdicts[judge(seed, subject)] += 1
        except Exception as error:
            verdicts["failed"] += 1
            print(seed, type(error).__name__, " ".join(str(error).split())[:150], flush=True)
    print(dict(verdicts))
    return verdicts["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
