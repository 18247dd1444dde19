"""Public architectures at their full size, on the meta device."""

import torch
import transformers
from measuring import WORK
from torch.export import Dim

NAMES = ("ResNet-50", "BERT", "Llama")


class FirstResult(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return self.model(x)[0]


def build(name):
    """The model, its example, and its dynamic sizes."""
    with torch.device("meta"):
        if name == "ResNet-50":
            model, x = transformers.ResNetModel(transformers.ResNetConfig()), torch.empty(2, 3, 224, 256)
            return FirstResult(model).eval(), (x,), (dict.fromkeys((0, 2, 3), Dim.DYNAMIC),)
        if name == "BERT":
            model = transformers.BertModel(transformers.BertConfig())
        else:
            model = transformers.LlamaForCausalLM(transformers.LlamaConfig(use_cache=False))
        return (
            FirstResult(model).eval(),
            (torch.empty(2, 37, dtype=torch.int64),),
            (dict.fromkeys((0, 1), Dim.DYNAMIC),),
        )


def archive(name):
    path = WORK / f"{name}-{torch.__version__}.pt2"
    if not path.exists():
        model, args, dynamic_shapes = build(name)
        torch.export.save(torch.export.export(model, args, dynamic_shapes=dynamic_shapes), path)
    return path
