"""symshape.cost, beside the bytes that eager has live."""

import json
import runpy
import weakref
from pathlib import Path

import pytest
import symshape

from command import symshape as command
from tracing import torch

# isort: split
from torch.utils._python_dispatch import TorchDispatchMode  # `tracing` skips this file without torch.
from torch.utils.checkpoint import checkpoint

nn, F = torch.nn, torch.nn.functional
BATCH = ({0: "batch"},)


class LiveBytes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.sizes, self.peak = {}, 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        for storage in (
            t.untyped_storage() for t in torch.utils._pytree.tree_leaves(result) if torch.is_tensor(t)
        ):
            if id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, id(storage))
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


def eager_peak(make, example):
    """Of the second step."""
    with LiveBytes() as meter:
        step, x = make(), example()
        step(x)
        meter.peak = 0
        step(x)
    return meter.peak


def layers():
    return nn.Sequential(*(nn.Sequential(nn.Linear(32, 96), nn.GELU(), nn.Linear(96, 32)) for _ in range(4)))


def usual(model, optimizer, x):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()


def clearing_late(model, optimizer, x):
    output = model(x)
    optimizer.zero_grad()
    output.sum().backward()
    optimizer.step()


def accumulating(model, optimizer, x):
    for factor in (1, 2):
        model(x * factor).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def reentrant(model, optimizer, x):
    optimizer.zero_grad()
    x = model[0](x)
    for block in model[1:]:
        x = checkpoint(block, x, use_reentrant=True)
    x.sum().backward()
    optimizer.step()


def keeping_its_output(model, optimizer, x):
    optimizer.zero_grad()
    model.last = model(x)
    model.last.sum().backward()
    optimizer.step()


def trainer(step):
    model = layers()
    optimizer = torch.optim.AdamW(model.parameters())
    return lambda x: step(model, optimizer, x)


@pytest.mark.parametrize("rows", [4, 600])
@pytest.mark.parametrize("step", [usual, clearing_late, accumulating, reentrant, keeping_its_output])
def test_the_peak_of_a_training_step_is_eagers(step, rows):
    with torch.device("meta"):
        on_meta, x = trainer(step), torch.empty(rows, 32)
    report = symshape.cost(on_meta, (x,), BATCH)
    assert report["peak_bytes"]["value"] == pytest.approx(
        eager_peak(lambda: trainer(step), lambda: torch.rand(rows, 32)), rel=0.01
    )
    assert sum(part["value"] for part in report["peak_parts"].values()) == report["peak_bytes"]["value"]


def test_the_parts_and_the_flops_are_those_of_one_step_and_nothing_is_changed():
    model = layers()
    optimizer, before = torch.optim.AdamW(model.parameters()), [each.clone() for each in model.parameters()]
    n_bytes = sum(each.nbytes for each in before)
    for _ in ("fresh", "with state"):
        report = symshape.cost(lambda x: usual(model, optimizer, x), (torch.rand(2, 32),), BATCH)
        parts = {name: part["value"] for name, part in report["peak_parts"].items()}
        assert parts["weights"] == pytest.approx(n_bytes, rel=0.001) and parts["gradients"] == n_bytes
        assert parts["optimizer_state"] == 2 * n_bytes + 4 * len(before)
        assert report["flops"]["formula"] == f"{2 * 32 * 96 * (3 * 8 - 1)}*batch"
        torch.testing.assert_close(list(model.parameters()), before)
        usual(model, optimizer, torch.rand(2, 32))
        before = [each.clone() for each in model.parameters()]
    large = symshape.cost(lambda x: usual(model, optimizer, x), (torch.rand(9000, 32),))["peak_parts"]
    assert large["activations"]["value"] > 4 * 9000 * 96 * 2 * 3 > large["temporaries"]["value"] > 0


def test_a_variable_keeps_its_tensor_alive():
    def function(x):
        kept = x + 1
        return kept.sin().cos().sum()

    x = torch.empty(1000, device="meta")
    assert symshape.cost(function, (x,))["peak_bytes"]["value"] == 4 * 4000
    assert symshape.cost(symshape.trace(function, (x,)))["peak_bytes"]["value"] == 3 * 4000


def test_a_small_llama_is_within_three_percent():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 128, "intermediate_size": 448, "num_attention_heads": 4, "num_key_value_heads": 2}

    def make():
        config = transformers.LlamaConfig(vocab_size=1000, num_hidden_layers=3, use_cache=False, **sizes)
        model = transformers.LlamaForCausalLM(config).bfloat16()
        model.gradient_checkpointing_enable()
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)

        def step(tokens):
            optimizer.zero_grad()
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()

        return step

    with torch.device("meta"):
        step, tokens = make(), torch.empty(4, 128, dtype=torch.int64)
    found = symshape.cost(step, (tokens,), BATCH, gpu="sm_90")["peak_bytes"]["value"]
    assert found == pytest.approx(eager_peak(make, lambda: torch.randint(1000, (4, 128))), rel=0.03)


@pytest.mark.slow
def test_the_example_finds_a_batch(capsys):
    pytest.importorskip("transformers")
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "largest_batch.py"))
    assert capsys.readouterr().out == "8\n"


@pytest.mark.parametrize(
    ("gpu", "dtype", "width", "is_fused"),
    [
        ("sm_90", torch.bfloat16, 64, True),
        ("sm_80", torch.float16, 20, True),
        ("sm_80", torch.float32, 64, True),
        ("sm_80", torch.float32, 6, False),
        ("sm_75", torch.bfloat16, 64, False),
    ],
)
def test_the_gpu_decides_whether_attention_keeps_its_scores(gpu, dtype, width, is_fused):
    q, scores = torch.empty(1, 2, 4096, width, dtype=dtype, device="meta", requires_grad=True), 2 * 4096**2 * 2

    def attend(q):
        return F.scaled_dot_product_attention(q, q, q, is_causal=True)

    trained = symshape.cost(lambda q: torch.autograd.grad(attend(q).sum(), q), (q,), gpu=gpu)
    inferred = symshape.cost(symshape.trace(attend, (q.detach(),)), gpu=gpu)
    assert [each["peak_bytes"]["value"] < scores for each in (trained, inferred)] == [is_fused] * 2


def test_a_gpu_rounds_storages_and_takes_an_optimizers_list_kernels():
    assert (
        symshape.cost(torch.sin, (torch.empty(129, device="meta"),), gpu="sm_80")["peak_bytes"]["value"] == 2048
    )
    with torch.device("meta"):
        step, x = trainer(usual), torch.empty(2, 32)
    on_cpu, on_gpu = (symshape.cost(step, (x,), gpu=gpu)["peak_parts"] for gpu in (None, "sm_80"))
    assert on_cpu["temporaries"]["value"] < on_gpu["temporaries"]["value"] == on_gpu["gradients"]["value"]


def test_each_kind_of_source_costs_what_the_command_says(tmp_path):
    model, x = layers(), torch.rand(5, 32)
    traced = symshape.trace(model, (x,), BATCH)
    traced.save(tmp_path / "model.pt2")
    expected = json.loads(command("cost", "--json", "--fit=1MB", "--vary=batch", tmp_path / "model.pt2").stdout)
    for source in (
        tmp_path / "model.pt2",
        traced,
        symshape.export(model, (x,), dynamic_shapes=BATCH),
        traced.graph_module,
    ):
        report = symshape.cost(source, fit="1MB", vary="batch")
        for field in ("flops", "parameter_bytes", "peak_bytes", "modules", "fit"):
            assert report[field] == expected[field] or (field == "modules" and source is traced.graph_module)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpu": "H100"}, "such as sm_80"),
        ({"fit": "80GB"}, "go together"),
        ({"fit": "big", "vary": "n"}, "24GiB"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(symshape.InputError, match=message):
        symshape.cost(torch.sin, (torch.empty(3),), ({0: "n"},), **options)


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_autocast_on_the_meta_device_is_refused():
    def function(x):
        with torch.autocast("cuda"):
            return x @ x

    with pytest.raises(symshape.UnsupportedError, match="autocast does nothing"):
        symshape.cost(function, (torch.empty(2, 2, device="meta"),), gpu="sm_90")
