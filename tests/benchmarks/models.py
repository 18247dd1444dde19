"""Public architectures: at their full size on the meta device, and small with weights."""

import torch
import transformers
from measuring import WORK
from torch.export import Dim

NAMES = ("ResNet-50", "BERT", "Llama")
SMALL_NAMES = ("ResNet-18", "BERT", "Llama")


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


def build_small(name):
    """The transformers have 8 layers of width 64."""
    if name == "ResNet-18":
        config = transformers.ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512])
        x, dims = torch.rand(2, 3, 64, 96), (0, 2, 3)
    else:
        sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "vocab_size": 256}
        config = transformers.AutoConfig.for_model(name.lower(), num_hidden_layers=8, use_cache=False, **sizes)
        x, dims = torch.randint(256, (2, 9)), (0, 1)
    return (
        FirstResult(transformers.AutoModel.from_config(config)).eval(),
        (x,),
        (dict.fromkeys(dims, Dim.AUTO),),
    )


def archive(name):
    path = WORK / f"{name}-{torch.__version__}.pt2"
    if not path.exists():
        model, args, dynamic_shapes = build(name)
        torch.export.save(torch.export.export(model, args, dynamic_shapes=dynamic_shapes), path)
    return path
