"""The functions that need handling above the dispatcher, mostly because PyTorch would pin a size in them."""

import dataclasses

from .._fake.session import Overrides
from . import (
    attention,
    borrowed,
    elements,
    gpu,
    indexing,
    interpolate,
    literals,
    metadata,
    optimizers,
    parser,
    unsettled,
    windows,
)

OVERRIDES = Overrides(
    functions={
        **attention.FUNCTIONS,
        **elements.FUNCTIONS,
        **indexing.FUNCTIONS,
        **interpolate.FUNCTIONS,
        **literals.FUNCTIONS,
        **metadata.FUNCTIONS,
        **optimizers.FUNCTIONS,
        **parser.FUNCTIONS,
        **windows.FUNCTIONS,
    },
    call_other=parser.call,
    preparations=unsettled.PREPARATIONS,
    borrow_rule=borrowed.rule_for,
)
GPU_OVERRIDES = dataclasses.replace(OVERRIDES, functions={**OVERRIDES.functions, **gpu.FUNCTIONS})
