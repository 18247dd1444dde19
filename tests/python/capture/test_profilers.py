"""A trace has a profile hook of its own, and so do the profilers that it may run under."""

import cProfile
import pstats

import symshape

from tracing import torch


def layer():
    return torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4))


def test_cprofile_goes_on_after_an_export():
    def later():
        pass

    model, x = layer(), torch.rand(3, 4)
    with cProfile.Profile() as profile:
        program = symshape.export(model, (x,), decompose=True)
        later()
    torch.testing.assert_close(program.module()(x), model(x))
    assert "later" in pstats.Stats(profile).get_stats_profile().func_profiles


def test_a_first_call_works_under_torchs_profiler():
    model, x = layer(), torch.rand(3, 4)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], with_stack=True) as profile:
        result = symshape.compile(model, "eager", fullgraph=True)(x)
    torch.testing.assert_close(result, model(x))
    assert "aten::addmm" in {event.name for event in profile.events()}
