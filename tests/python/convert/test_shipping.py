"""Unmodified models as one ONNX file or AOTInductor package, at sizes other than the example's."""

import pytest
import symshape

from tracing import torch

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")
slow = pytest.mark.slow
leaves = torch.utils._pytree.tree_leaves


@pytest.fixture(autouse=True)
def without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def assert_runs_in_onnx(function, dynamic_shapes, example, *others, **tolerances):
    program = symshape.export(function, example, dynamic_shapes=dynamic_shapes)
    model = torch.onnx.export(program, verbose=False).model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(model)
    names = [each.name for each in session.get_inputs()]
    for args in (example, *others):
        found = session.run(None, {name: t.numpy() for name, t in zip(names, leaves(args), strict=True)})
        torch.testing.assert_close(list(map(torch.from_numpy, found)), leaves(function(*args)), **tolerances)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[x > 0].sum() if len(x) > 3 else x.amax(0),
        lambda x: x.flip(0) if x.sum() > 0 else x[:1] * 2,
        lambda x: x * len(x) + (3 - len(x)) // 2 + (3 - len(x)) % 4,
        lambda x: x.new_ones((torch.tensor(len(x)) * 0.1).ceil().long()),
        lambda x: x[: int(len(x) * 0.7)],
        lambda x: x[: round(len(x) * 1e-200 * 7e199)],
    ],
    ids=["size branch", "data branch", "negative quotient", "float32", "float64", "tiny constant"],
)
def test_onnx_computes_sizes_and_branches_as_python_does(function):
    examples = [(torch.randn(n),) for n in (6, 1, 2, 4, 10, 30, 50, 70, 90)]
    assert_runs_in_onnx(function, ({0: "n"},), *examples)


@slow
def test_detr():
    transformers = pytest.importorskip("transformers")
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()

    def detect(pixels):
        found = model(pixels)
        return found.logits, found.pred_boxes

    examples = [(torch.randn(n, 3, h, w),) for n, h, w in [(2, 96, 128), (1, 200, 170), (3, 65, 99)]]
    assert_runs_in_onnx(detect, ({0: "batch", 2: "height", 3: "width"},), *examples, rtol=1e-3, atol=2e-3)


@slow
def test_whisper_down_to_one_token():
    transformers = pytest.importorskip("transformers")
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").eval()

    def logits(features, tokens):
        return model(features, decoder_input_ids=tokens, use_cache=False).logits

    examples = [(torch.randn(n, 80, 3000), torch.randint(50000, (n, t))) for n, t in [(2, 4), (1, 1), (3, 9)]]
    assert_runs_in_onnx(logits, ({0: "batch"}, {0: "batch", 1: "tokens"}), *examples, rtol=1e-3, atol=2e-3)


@slow
def test_a_language_model_prefills_and_decodes():
    transformers = pytest.importorskip("transformers")
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    config = model.config

    def step(tokens, past):
        cache = transformers.DynamicCache(past, config=config)
        logits = model(tokens, past_key_values=cache).logits
        return logits, [(layer.keys, layer.values) for layer in cache.layers]

    def arguments(batch, n_new, n_past):
        sizes = (2, batch, config.num_key_value_heads, n_past, config.head_dim)
        past = [tuple(each.clone() for each in torch.randn(sizes)) for _ in range(config.num_hidden_layers)]
        return torch.randint(config.vocab_size, (batch, n_new)), past

    cached = {0: "batch", 2: torch.export.Dim("past", min=0)}
    dynamic_shapes = ({0: "batch", 1: "new"}, [(cached, cached)] * config.num_hidden_layers)
    examples = [arguments(*sizes) for sizes in [(2, 3, 4), (1, 7, 0), (1, 1, 7), (3, 1, 0), (2, 5, 1)]]
    assert_runs_in_onnx(step, dynamic_shapes, *examples, rtol=1e-3, atol=2e-3)


@slow
@pytest.mark.parametrize("threshold", [0.3, 0.999], ids=["detections", "none"])
def test_faster_rcnn(threshold):
    detection = pytest.importorskip("torchvision.models.detection")
    options = {"min_size": 96, "max_size": 160, "rpn_post_nms_top_n_test": 50, "box_score_thresh": threshold}
    model = detection.fasterrcnn_mobilenet_v3_large_fpn(weights_backbone=None, num_classes=3, **options).eval()
    examples = [([torch.rand(3, h, w)],) for h, w in [(90, 120), (150, 101), (77, 200)]]
    assert all(bool(len(model(*each)[0]["boxes"])) == (threshold < 0.5) for each in examples)
    assert_runs_in_onnx(model, ([{1: "height", 2: "width"}],), *examples, rtol=1e-3, atol=1e-2)


@slow
def test_a_llama_runs_from_an_aotinductor_package(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(vocab_size=99, num_hidden_layers=2, use_cache=False, **sizes)
    model = transformers.LlamaForCausalLM(config).eval()
    program = symshape.export(model, (torch.randint(99, (2, 5)),), dynamic_shapes=({0: "batch", 1: "length"},))
    package = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "llama.pt2"))
    compiled = torch._inductor.aoti_load_package(package)
    for size in [(2, 5), (3, 17), (1, 9), (4, 1), (1, 1)]:
        tokens = torch.randint(99, size)
        torch.testing.assert_close(compiled(tokens).logits, model(tokens).logits, rtol=1e-4, atol=1e-4)
