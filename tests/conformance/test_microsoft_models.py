"""Small models as ONNX Runtime's quantizer and optimizer leave them, whole and cut."""

from __future__ import annotations

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import cuts
import harness
from models import onnx_runtime

IMAGE_NET = """
<ir_version: 9, opset_import: ["": 17]>
image_net (float[batch, 3, 8, 8] x) => (float[batch, 5] y) {
    c1 = Conv <pads = [1, 1, 1, 1]> (x, w_4x3x3x3, a_4)
    r1 = LeakyRelu <alpha = 0.2> (c1)
    c2 = Conv (r1, w_4x4x1x1, b_4)
    gate = Sigmoid (c2)
    gated = Mul (r1, gate)
    sum = Add (gated, r1)
    both = Concat <axis = 1> (sum, gate)
    pooled = AveragePool <kernel_shape = [3, 3], strides = [2, 2]> (both)
    mean = GlobalAveragePool (pooled)
    flat = Flatten (mean)
    hidden = Gemm <transB = 1> (flat, w_6x8, b_6)
    bent = Relu (hidden)
    scores = Gemm <transB = 1> (bent, w_5x6, b_5)
    y = Softmax (scores)
}
"""

TEXT_NET = """
<ir_version: 9, opset_import: ["": 17]>
text_net (float[batch, seq, 8] x) => (float[batch, seq, 8] y)
    <float root = {1.4142135}, float one = {1}, float half = {0.5}, float two = {2}, float tiny = {0.00001}> {
    q = MatMul (x, q_8x8)
    turned = Transpose <perm = [0, 2, 1]> (x)
    products = MatMul (q, turned)
    scores = Div (products, two)
    shares = Softmax (scores)
    mixed = MatMul (shares, x)
    skipped = Add (mixed, x)
    normal = LayerNormalization (skipped, g_8, b_8)
    wide = MatMul (normal, w_8x16)
    biased = Add (wide, b_16)
    scaled = Div (biased, root)
    erf = Erf (scaled)
    shifted = Add (erf, one)
    product = Mul (biased, shifted)
    gelu = Mul (product, half)
    narrow = MatMul (gelu, w_16x8)
    gate = Sigmoid (narrow)
    swish = Mul (narrow, gate)
    squares = Pow (swish, two)
    mean = ReduceMean <axes = [-1]> (squares)
    safe = Add (mean, tiny)
    rms = Sqrt (safe)
    unit = Div (swish, rms)
    y = Mul (unit, h_8)
}
"""

SHAPES = {IMAGE_NET: (3, 3, 8, 8), TEXT_NET: (2, 5, 8)}


def draw(seed, shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def save_net(text, path):
    """A name such as w_4x3 is a weight of that shape."""
    model = onnx.parser.parse_model(text)
    for seed, name in enumerate(name for node in model.graph.node for name in node.input if "_" in name):
        shape = [int(size) for size in name.split("_")[1].split("x")]
        model.graph.initializer.append(numpy_helper.from_array(draw(seed, shape) / 2, name))
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def optimize(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.log_severity_level = onnx_runtime.ERRORS_ONLY
    optimized = path.with_name("optimized.onnx")
    options.optimized_model_filepath = str(optimized)
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return optimized


class Samples(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self.left = ({"x": draw(seed, shape)} for seed in range(4))

    def get_next(self):
        return next(self.left, None)


def check(path, text, ops):
    assert set(ops.split()) <= {node.op_type for node in onnx.load(path).graph.node}
    shape = SHAPES[text]
    all_inputs = [{"x": draw(9, shape)}, {"x": draw(10, (1, *shape[1:]))}]
    cases = [cuts.Case(inputs, onnx_runtime.run(path, inputs)) for inputs in all_inputs]
    assert cuts.check_one_predictor(path, cases) == 1
    blocklist = cuts.draw_blocklist(len(onnx.load(path).graph.node), 0.3)
    cuts.check_one_predictor(path, cases, *blocklist)

    saved = path.with_name("cut.onnx")
    harness.transform(path, *blocklist, "-o", saved)
    harness.assert_all_close(harness.run(saved, cases[0].inputs), cases[0].expected)


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        (IMAGE_NET, "FusedConv FusedGemm"),
        (TEXT_NET, "FusedMatMul SkipLayerNormalization BiasGelu QuickGelu SimplifiedLayerNormalization"),
    ],
    ids=["image", "text"],
)
def test_optimized(text, ops, tmp_path):
    check(optimize(save_net(text, tmp_path / "net.onnx")), text, ops)


QLINEAR = "QGemm QLinearAdd QLinearMul QLinearSigmoid QLinearLeakyRelu QLinearConcat QLinearSoftmax"
POOLS = "QLinearAveragePool QLinearGlobalAveragePool"

# ONNX Runtime's QLinearSoftmax rounds 1 / scale down, so it is an oracle only where that is a whole number.
EXACT_SHARES = {"scale": np.array(1 / 256, np.float32), "zero_point": np.array(0, np.uint8)}


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("form", "is_optimized", "ops"),
    [
        (QuantFormat.QOperator, False, f"{QLINEAR} {POOLS}"),
        (QuantFormat.QDQ, False, "QuantizeLinear DequantizeLinear"),
        (QuantFormat.QDQ, True, "QGemm QLinearAdd QLinearMul QLinearSoftmax"),
    ],
    ids=["operators", "pairs", "optimized pairs"],
)
def test_quantized_statically(form, is_optimized, ops, per_channel, tmp_path):
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(
        save_net(IMAGE_NET, tmp_path / "net.onnx"),
        path,
        Samples(SHAPES[IMAGE_NET]),
        quant_format=form,
        per_channel=per_channel,
        reduce_range=True,  # or else ONNX Runtime's sums saturate on a CPU without VNNI
        activation_type=QuantType.QUInt8,
        extra_options={"UseQDQContribOps": not is_optimized, "TensorQuantOverrides": {"y": [EXACT_SHARES]}},
    )
    check(optimize(path) if is_optimized else path, IMAGE_NET, ops)


def test_quantized_dynamically(tmp_path):
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(save_net(TEXT_NET, tmp_path / "net.onnx"), path, reduce_range=True)
    check(optimize(path), TEXT_NET, "DynamicQuantizeMatMul")
