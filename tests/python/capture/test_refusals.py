"""What a graph cannot do runs eagerly in compile(), and raises in trace()."""

import datetime
import functools
import io
import itertools
import logging
import random
import threading
import time

import numpy
import pytest
import symshape

from tracing import assert_compiles, torch

nn = torch.nn


def assign_data(x, state):
    state.weight.data = state.weight.data * 2


def write_to_array(x, state):
    state.array[0] += 1


def write_through_tensor(x, state):
    torch.from_numpy(state.array).add_(1)


def change_class(x, state):
    state.layer.__class__ = nn.Tanh if type(state.layer) is nn.ReLU else nn.ReLU


def catch_everything(x, state):
    try:
        return x + state.random.random()
    except Exception:
        return x


class State:
    def __init__(self):
        self.weight, self.array, self.layer = nn.Parameter(torch.ones(2)), numpy.zeros(2), nn.ReLU()
        self.counter, self.numbers = itertools.count(), (n * n for n in itertools.count())
        self.random, self.generator, self.file = random.Random(1), numpy.random.default_rng(1), io.StringIO()
        self.draw = functools.partial(self.random.random)

    def look(self):
        return self.weight, self.array.tolist(), type(self.layer), self.file.getvalue()


IMPURE = [
    (lambda x, state: x * state.random.random(), r"Random\.random"),
    (lambda x, state: x * state.draw(), "partial"),
    (lambda x, state: x * state.generator.random(), "NumPy's random state"),
    (lambda x, state: x + next(state.counter), "counter is a count"),
    (lambda x, state: x + next(state.numbers), "numbers is a generator"),
    (lambda x, state: print("called", file=state.file), "StringIO"),
    (lambda x, state: x + (time.time() > 0), r"time\.time"),
    (lambda x, state: x + (datetime.datetime.now().year > 0), r"datetime\.now"),
    (lambda x, state: x + len(list(map(time.ctime, [0]))), r"time\.ctime"),
    (lambda x, state: x + float(x.numpy().sum()), "NumPy"),
    (lambda x, state: str(x), "text of a tensor"),
    (lambda x, state: x.data_ptr() > 0, "data_ptr"),
    (lambda x, state: x + torch.manual_seed(1).initial_seed(), "manual_seed"),
    (lambda x, state: logging.getLogger(__name__).error("called"), "log"),
    (lambda x, state: state.weight.detach().unsqueeze_(0).is_set_to(x), "is_set_to"),
    (assign_data, r"\.data"),
    (write_to_array, "array"),
    (write_through_tensor, "NumPy array"),
    (change_class, "class of"),
    (catch_everything, r"Random\.random"),
]


@pytest.mark.parametrize(("function", "reason"), IMPURE)
def test_an_impure_function_runs_eagerly_once_for_each_call(function, reason, caplog):
    results = []
    for wrap in (lambda f: f, lambda f: symshape.compile(f, "eager")):
        state, called = State(), wrap(function)
        results.append(repr([called(torch.ones(2), state) for _ in range(3)] + [state.look()]))
    assert results[0] == results[1]
    [warning] = [each for each in caplog.records if (each.name, each.levelname) == ("symshape", "WARNING")]
    assert "runs eagerly" in warning.message


@pytest.mark.parametrize(("function", "reason"), IMPURE)
def test_trace_and_fullgraph_name_the_reason_and_change_nothing(function, reason):
    state = State()
    with pytest.raises(symshape.UnsupportedError, match=reason):
        symshape.trace(function, (torch.ones(2), state))
    with pytest.raises(symshape.UnsupportedError, match=reason):
        symshape.compile(function, "eager", fullgraph=True)(torch.ones(2), state)
    fresh = State()
    assert repr(state.look()) == repr(fresh.look())
    assert (state.random.random(), state.generator.random()) == (
        fresh.random.random(),
        fresh.generator.random(),
    )


def test_the_reason_has_the_users_line():
    def function(x):
        y = x + 1
        return y * random.uniform(0, 1)

    with pytest.raises(
        symshape.UnsupportedError, match=rf"test_refusals\.py:{function.__code__.co_firstlineno + 2}: "
    ):
        symshape.trace(function, (torch.ones(2),))


def test_an_impure_call_that_is_not_reached_does_no_harm():
    def function(x, noisy):
        logging.getLogger(__name__).debug(f"the sizes are {x.shape}")
        return x * random.random() * numpy.random.rand() if noisy else x * 2

    fast = symshape.compile(function, "eager")
    assert [fast(torch.ones(n), False).sum() for n in (1, 2, 3)] == [2, 4, 6] and len(fast.traces) == 1
    assert fast(torch.ones(1), True) != fast(torch.ones(1), True)


def test_a_thread_is_started_once():
    def function(x, done):
        thread = threading.Thread(target=done.append, args=(1,))
        thread.start()
        thread.join()

    assert_compiles(
        lambda: (function, []), *[lambda done: (torch.ones(1), done)] * 2, traces=0, fullgraph=False
    )
    traced = symshape.trace(function, (torch.ones(1), []))
    with pytest.raises(symshape.UnsupportedError, match="thread"):
        traced(torch.ones(1), [])


def test_an_exception_comes_after_the_writes_before_it():
    def function(x, seen):
        seen.append(x + 1)
        raise KeyError("late")

    seen = []
    with pytest.raises(KeyError, match="late"):
        symshape.compile(function, "eager")(torch.ones(1), seen)
    assert seen == [2]


def test_an_error_that_the_code_catches_is_eagers():
    def function(x):
        try:
            return x[3], x.view(2, -1)
        except IndexError as error:
            return str(error)
        except RuntimeError as error:
            return type(error), str(error)

    assert_compiles(
        lambda: (function, None), *[lambda state, n=n: (torch.ones(n),) for n in (2, 5, 4, 6, 5, 3)]
    )


def test_an_error_on_data_that_the_code_catches_leaves_nothing_behind():
    def make():
        calls = torch.zeros(1)

        def function(matrix):
            calls.add_(torch.rand(1))
            try:
                return torch.linalg.cholesky(matrix)
            except RuntimeError:
                return matrix

        return function, calls

    calls = [lambda state, sign=sign: (sign * torch.eye(2),) for sign in (1, -1, 1)]
    assert_compiles(make, *calls, fullgraph=False)


def test_a_branch_on_data_that_fails_half_way_leaves_nothing_behind():
    def make():
        model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout())

        def function(x):
            y = model(x.mul_(2))
            return y if x.sum() > 0 else -y

        return function, model

    assert_compiles(
        make, *[lambda state, sign=sign: (sign * torch.rand(3, 2),) for sign in (1, -1, 1, -1)], traces=2
    )


def test_only_what_is_written_before_a_branch_on_data_is_copied():
    early, late, unwritten = (nn.Parameter(torch.zeros(1), requires_grad=False) for _ in range(3))

    def function(x):
        early.add_(unwritten)
        return late.add_(1) if x.sum() > 0 else x

    recording = symshape.trace(function, (torch.ones(1),))._runner.recording
    assert [recording.inputs[i].place for i in recording.written_early] == ["early"]


def test_gradients_that_the_graph_would_get_wrong_are_not_taken_from_it():
    def function(x):
        with torch.autograd.graph.saved_tensors_hooks(torch.round, torch.neg):
            return (x * 3).exp()

    x = torch.ones(1, requires_grad=True)
    gradients = [torch.autograd.grad(f(x), x) for f in (function, symshape.compile(function, "eager"))]
    assert gradients[0] == gradients[1]
    with pytest.raises(symshape.UnsupportedError, match="backward pass"):
        symshape.trace(function, (x,))(x).backward()


@pytest.mark.parametrize(("written_first", "calls", "total"), [(False, 2, 1), (True, 1, 2)])
def test_a_kernels_error_repeats_no_write(written_first, calls, total):
    def function(x, index, state):
        state["calls"] += 1
        state["total"].add_(1) if written_first else None
        picked = x[index]
        state["total"].add_(1) if not written_first else None
        return picked

    state, fast = {"calls": 0, "total": torch.zeros(1)}, symshape.compile(function, "eager")
    fast(torch.ones(2), torch.tensor([1]), state)
    with pytest.raises(IndexError):
        fast(torch.ones(2), torch.tensor([5]), state)
    assert state == {"calls": calls, "total": total}


@pytest.mark.parametrize(
    "split",
    [
        torch.tensor_split,
        lambda x, k: x.tensor_split(k.item(), dim=1),
        lambda x, k: x.tensor_split(torch.arange(k)),
        lambda x, k: x.tensor_split(k.view(1))[0].unbind(),
        lambda x, k: x.hsplit(k),
        lambda x, k: x.unsafe_chunk(k),
        lambda x, k: x.unsafe_split(k),
    ],
)
@pytest.mark.parametrize("example", [1, 3])
def test_a_number_of_pieces_from_data_is_checked(split, example):
    x = torch.rand(6, 6)
    traced = symshape.trace(split, (x, torch.tensor(example)))
    torch.testing.assert_close(traced(x, torch.tensor(example)), split(x, torch.tensor(example)))
    with pytest.raises(symshape.ConditionError):
        traced(x, torch.tensor(2))
