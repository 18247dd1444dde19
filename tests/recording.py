"""Traces a model with PyTorch's own tools, and records what each graph really computes on several inputs."""

from dataclasses import dataclass, field
from pathlib import Path

from command import conditions, report_of
from oracle import describe, judge, torch


@dataclass
class Recording:
    path: Path
    runs: list = field(default_factory=list)  # for each run, what describe() says of each named value


class Recorder(torch.fx.Interpreter):
    def __init__(self, graph_module):
        # A storage is told by its address, which must not be used again.
        super().__init__(graph_module, garbage_collect_values=False)
        self.values = {}

    def run_node(self, node):
        value = super().run_node(node)
        if node.op not in ("output", "get_attr") and isinstance(value, torch.Tensor | int | float):
            self.values[node.name] = describe(value)
        return value


def record(graph_module, inputs):
    recorder = Recorder(graph_module)
    with torch.no_grad():
        recorder.run(*inputs)
    return recorder.values


def isolated(value):
    """A copy with the same strides at the start of a storage of its own, which is what FX text declares."""
    if not isinstance(value, torch.Tensor):
        return value
    extent = 1 + sum((n - 1) * step for n, step in zip(value.shape, value.stride(), strict=True))
    flat = value.detach().as_strided([extent if value.numel() else 0], [1])
    return flat.clone().as_strided(value.shape, value.stride()).detach()


def exported(model, samples, folder, decompose=False):
    """One archive, in which each size that differs between the samples is dynamic where export allows."""
    dynamic = {
        name: {d: torch.export.Dim.AUTO for d in range(t.dim()) if t.size(d) != samples[-1][name].size(d)}
        for name, t in samples[0].items()
    }
    with torch.no_grad():
        program = torch.export.export(model.eval(), (), samples[0], dynamic_shapes=dynamic)
        program = program.run_decompositions() if decompose else program
    recording = Recording(folder / "model.pt2")
    torch.export.save(program, recording.path)
    state = program.state_dict | program.constants
    for sample in samples:
        given = iter(sample.values())
        specs = program.graph_signature.input_specs
        inputs = [state[spec.target] if spec.target else next(given) for spec in specs]
        recording.runs.append(record(program.graph_module, inputs))
    return [recording]


def decomposed(model, samples, folder):
    return exported(model, samples, folder, decompose=True)


def recording_backend(recordings, folder):
    def backend(graph_module, _):
        recording = Recording(folder / f"graph{len(recordings)}.py")
        text = graph_module.print_readable(print_output=False, include_stride=True, include_device=True)
        recording.path.write_text(text)
        recordings.append(recording)

        def run(*inputs):
            recording.runs.append(record(graph_module, [isolated(each) for each in inputs]))
            return graph_module(*inputs)

        return run

    return backend


def dynamo(model, samples, folder, dynamic=True):
    """The torch-level graphs that a torch.compile back end is handed."""
    recordings = []
    torch.compiler.reset()
    compiled = torch.compile(model.eval(), backend=recording_backend(recordings, folder), dynamic=dynamic)
    for sample in samples:
        with torch.no_grad():
            compiled(**sample)
    return recordings


def static_dynamo(model, samples, folder):
    return dynamo(model, samples, folder, dynamic=False)


def training(model, samples, folder):
    """The forward and the backward graphs of a step."""
    from functorch.compile import make_boxed_compiler
    from torch._dynamo.backends.common import aot_autograd

    recordings = []
    backend = aot_autograd(fw_compiler=make_boxed_compiler(recording_backend(recordings, folder)))
    torch.compiler.reset()
    compiled = torch.compile(model.train(), backend=backend, dynamic=True)
    for sample in samples:
        results = torch.utils._pytree.tree_leaves(compiled(**sample))
        sum(t.sum() for t in results if isinstance(t, torch.Tensor) and t.requires_grad).backward()
    return recordings


def symbols_of(report, real):
    """The value of each symbol that stands alone somewhere."""
    symbols = {}
    for name, value in real.items():
        ours = report["values"][name]
        formulas, numbers = (each.get("sizes", [each.get("scalar")]) for each in (ours, value))
        for formula, number in zip(formulas, numbers, strict=False):
            if formula in report["symbols"]:
                symbols.setdefault(formula, number)
    return symbols


def assert_matches(recording):
    """Returns for how many of the runs the formulas speak. With the sizes bound, the report speaks for all."""
    report, spoken = report_of(recording.path), 0
    assert report["ok"], f"{recording.path}: {report['error']}"
    for real in recording.runs:
        symbols = symbols_of(report, real)
        dims = {name: n for name, n in symbols.items() if report["symbols"][name]["origin"] == "input"}
        # The formulas leave 0 aside.
        spoken += 0 not in dims.values() and judge(report, real, symbols)
        bound = report_of(recording.path, *(f"--dim={name}={n}" for name, n in dims.items()))
        assert bound["ok"], f"{recording.path} at {dims}: {bound['error']}"
        assert judge(bound, real, symbols_of(bound, real)), conditions(bound, "assumed")
    return spoken
