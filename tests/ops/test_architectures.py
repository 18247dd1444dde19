"""Public architectures, tiny and with random weights: every value of their graphs, at two input sizes."""

import importlib
import os
import warnings

import pytest

from oracle import torch
from recording import assert_matches, decomposed, dynamo, exported, static_dynamo, training

pytestmark = pytest.mark.skipif(os.environ.get("SYMSHAPE_SLOW") != "1", reason="set SYMSHAPE_SLOW=1")


def floats(name, *sizes):
    return lambda: [{name: torch.rand(each)} for each in sizes]


def tokens(name="input_ids", first=(2, 9), second=(3, 14)):
    return lambda: [{name: torch.randint(3, 50, each)} for each in (first, second)]


def images(name="x"):
    return floats(name, (2, 3, 64, 96), (3, 3, 97, 70))


def squares(name, side):
    return floats(name, (2, 3, side, side), (3, 3, side, side))


def together(*parts):
    return lambda: [a | b for a, b in zip(*(part() for part in parts), strict=True)]


def vision(module):
    pytest.importorskip("torchvision")
    return importlib.import_module(f"torchvision.models.{module}")


def timm(name, **options):
    """A class, or a registered configuration."""
    return lambda: getattr(pytest.importorskip("timm.models"), name)(num_classes=5, **options)


def transformer(name, config=None, **options):
    def build():
        model = getattr(pytest.importorskip("transformers"), name)
        return model(model.config_class(**(config or {}) | options))

    return build


def convnext():
    module = vision("convnext")
    return module.ConvNeXt([module.CNBlockConfig(8, 16, 1), module.CNBlockConfig(16, None, 1)], 0.2)


def efficientnet():
    module = vision("efficientnet")
    blocks = [module.FusedMBConvConfig(1, 3, 1, 8, 8, 1), module.MBConvConfig(4, 5, 2, 8, 16, 2)]
    return module.EfficientNet(blocks, 0.2, num_classes=5)


def small_backbone():
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3, 4), torch.nn.ReLU(), torch.nn.Conv2d(8, 8, 3, 4))
    backbone.out_channels = 8
    return backbone


def deeplab():
    module = vision("segmentation.deeplabv3")
    backbone = vision("_utils").IntermediateLayerGetter(small_backbone(), {"2": "out"})
    return module.DeepLabV3(backbone, module.DeepLabHead(8, 5))


class OneImage(torch.nn.Module):
    def __init__(self, detector):
        super().__init__()
        self.detector = detector

    def forward(self, x):
        return self.detector([x])


def mask_rcnn():
    anchors = vision("detection.anchor_utils").AnchorGenerator(((16, 32),), ((1.0, 2.0),))
    pools = {
        f"{head}_roi_pool": importlib.import_module("torchvision.ops").MultiScaleRoIAlign(["0"], side, 2)
        for head, side in (("box", 2), ("mask", 4))
    }
    options = {"min_size": 64, "max_size": 96, "box_detections_per_img": 3, "rpn_anchor_generator": anchors}
    return OneImage(vision("detection").MaskRCNN(small_backbone(), 3, **pools, **options))


def r2plus1d():
    module = vision("video.resnet")
    return module.VideoResNet(module.BasicBlock, [module.Conv2Plus1D] * 4, [1] * 4, module.R2Plus1dStem, 5)


def mvit():
    module = vision("video.mvit")
    blocks = [module.MSBlockConfig(2, 8, 8, [3] * 3, [3] * 3, [1, step, step], [1, 2, 2]) for step in (1, 2)]
    return module.MViT((32, 32), 4, blocks, True, False, True, True, num_classes=5)


class Raft(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.flow = vision("optical_flow").raft_small()

    def forward(self, x):
        return self.flow(x, x.flip(3), num_flow_updates=1)


ENCODER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
TEXT = ENCODER | {"vocab_size": 64}
DECODER = TEXT | {"num_key_value_heads": 1, "head_dim": 8, "use_cache": False, "pad_token_id": 0}
PATCHES = ENCODER | {"image_size": 32, "patch_size": 8}
SPACE = {"vocab_size": 64, "hidden_size": 16, "num_hidden_layers": 2, "use_cache": False}
BOTH_SIDES = {"d_model": 16, "use_cache": False} | {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 32))
}
WAVES = {"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3), "num_conv_pos_embeddings": 16}
PAIRS = together(tokens(), tokens("decoder_input_ids", (2, 5), (3, 7)))
SOUND = floats("input_values", (2, 400), (3, 731))
RESNET = {"model_type": "resnet", "embedding_size": 8, "hidden_sizes": [8], "depths": [1]}

# The model, its inputs, and the forms that it is traced in.
ARCHITECTURES = {
    # Convolutional networks and their hybrids
    "convnext": (convnext, images(), [exported, training]),
    "densenet": (lambda: vision("densenet").DenseNet(4, (2, 1), 8), images(), [decomposed]),
    "efficientnet_v2": (efficientnet, images(), [training, dynamo]),
    "shufflenet_v2": (lambda: vision("shufflenetv2").ShuffleNetV2([1, 1, 2], [8] * 5), images(), [exported]),
    "squeezenet": (lambda: vision("squeezenet").squeezenet1_1(), images(), [decomposed]),
    "nfnet": (timm("test_nfnet"), images(), [exported]),
    "poolformer": (timm("MetaFormer", depths=(1, 1), dims=(8, 16)), images(), [training]),
    "focalnet": (timm("FocalNet", depths=(1, 1), embed_dim=8), images(), [decomposed]),
    "pvt_v2": (timm("pvt_v2_b0", depths=(1, 1, 1, 1)), images(), [exported]),
    "xcit": (timm("xcit_nano_12_p16_224", depth=1, cls_attn_layers=1), images(), [exported, dynamo]),
    "mlp_mixer": (timm("MlpMixer", img_size=32, num_blocks=1, embed_dim=16), squares("x", 32), [training]),
    "eva02": (timm("eva02_tiny_patch14_224", img_size=28, depth=1), squares("x", 28), [decomposed, dynamo]),
    # Detection, segmentation and flow
    "mask_rcnn": (mask_rcnn, floats("x", (3, 64, 80), (3, 90, 70)), [static_dynamo]),
    "detr": (
        transformer("DetrForObjectDetection", BOTH_SIDES, backbone_config=RESNET, num_queries=4),
        images("pixel_values"),
        [exported],
    ),
    "yolos": (
        transformer("YolosForObjectDetection", PATCHES, image_size=[32, 32], num_detection_tokens=4),
        images("pixel_values"),
        [decomposed],
    ),
    "deeplab_v3": (deeplab, images(), [exported, training]),
    "segformer": (
        transformer("SegformerForSemanticSegmentation", depths=[1] * 4, hidden_sizes=[8, 8, 10, 16]),
        images("pixel_values"),
        [exported],
    ),
    "raft": (Raft, floats("x", (2, 3, 128, 128), (3, 3, 128, 128)), [exported]),
    # Video
    "r2plus1d": (r2plus1d, floats("x", (2, 3, 5, 24, 24), (3, 3, 8, 24, 24)), [exported]),
    "mvit_v2": (mvit, floats("x", (2, 3, 4, 32, 32), (3, 3, 4, 32, 32)), [decomposed, dynamo]),
    "timesformer": (
        transformer("TimesformerModel", PATCHES, num_frames=4),
        floats("pixel_values", (2, 4, 3, 32, 32), (3, 4, 3, 32, 32)),
        [training],
    ),
    # Audio
    "wav2vec2": (transformer("Wav2Vec2ForCTC", TEXT | WAVES), SOUND, [exported, dynamo]),
    "wavlm": (transformer("WavLMModel", TEXT | WAVES), SOUND, [decomposed, dynamo]),
    "encodec": (
        transformer("EncodecModel", hidden_size=8, num_filters=4, upsampling_ratios=[8], codebook_size=16,
                    num_lstm_layers=1, target_bandwidths=[24.0]),
        floats("input_values", (2, 1, 80), (3, 1, 80)),
        [dynamo],
    ),
    # Recurrent and state-space models
    "rwkv": (transformer("RwkvModel", SPACE), tokens(first=(2, 4), second=(3, 4)), [exported]),
    "mamba": (transformer("MambaModel", SPACE), tokens(first=(2, 4), second=(3, 4)), [exported]),
    "mamba2": (
        transformer("Mamba2Model", SPACE, num_hidden_layers=1, num_heads=4, head_dim=8, n_groups=1,
                    chunk_size=4),
        tokens(second=(3, 9)),
        [exported, training],
    ),
    # Mixtures of experts
    "mixtral": (transformer("MixtralModel", DECODER, num_local_experts=4), tokens(), [exported, dynamo]),
    "qwen2_moe": (
        transformer("Qwen2MoeModel", DECODER, num_experts=4, moe_intermediate_size=16,
                    shared_expert_intermediate_size=16),
        tokens(),
        [training],
    ),
    # Vision and language
    "clip": (
        transformer("CLIPModel", text_config=TEXT, vision_config=PATCHES),
        together(tokens(), squares("pixel_values", 32)),
        [decomposed, dynamo],
    ),
    "siglip": (
        transformer("SiglipModel", text_config=TEXT, vision_config=PATCHES),
        together(tokens(), squares("pixel_values", 32)),
        [training],
    ),
    # Text
    "bart": (transformer("BartModel", BOTH_SIDES, vocab_size=64), PAIRS, [exported, training]),
    "bloom": (transformer("BloomModel", SPACE, num_hidden_layers=1, n_head=2), tokens(), [decomposed, dynamo]),
    "deberta_v2": (
        transformer("DebertaV2Model", TEXT, relative_attention=True, position_buckets=8,
                    pos_att_type=["p2c", "c2p"]),
        tokens(),
        [exported],
    ),
    "fnet": (transformer("FNetModel", TEXT), tokens(), [exported, training]),
    "gemma2": (transformer("Gemma2Model", DECODER, sliding_window=4), tokens(), [decomposed]),
    "longformer": (transformer("LongformerModel", TEXT, attention_window=4), tokens(), [dynamo]),
    "xlnet": (
        transformer("XLNetModel", vocab_size=64, d_model=16, n_layer=1, n_head=2, d_inner=32),
        tokens(),
        [exported, training],
    ),
}  # fmt: skip

CASES = [(name, form) for name, (_, _, forms) in ARCHITECTURES.items() for form in forms]


def trace(name, form, folder):
    build, samples, _ = ARCHITECTURES[name]
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return form(build(), samples(), folder)


@pytest.mark.parametrize(("name", "form"), CASES)
def test_every_value_agrees_with_real_runs(tmp_path, name, form):
    assert sum(assert_matches(recording) for recording in trace(name, form, tmp_path)) >= 2
