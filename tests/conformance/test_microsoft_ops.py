"""Single ops of the domain com.microsoft, against ONNX Runtime, whose ops they are."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import harness
from models import onnx_runtime
from operands import SIZES, Operand, describe, given, integers, normal, uniform, weight

OTHER_SIZES = {"batch": 1, "seq": 2}


@dataclass
class Case:
    op: str
    operands: tuple[Operand | None, ...]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[str, ...] = ("y",)

    def __str__(self):
        return describe(self.op, self.operands, self.attributes) + "-" + "+".join(self.outputs)


def case(op, *operands, outputs=("y",), **attributes):
    return Case(op, operands, attributes, outputs)


def w(*dims, **options):
    return weight(normal(*dims, **options))


def levels(dtype, *dims):
    limits = np.iinfo(dtype)
    return integers(*dims, low=limits.min, high=limits.max + 1, dtype=dtype)


def scale(*dims, near=0.02):
    return weight(uniform(*dims, low=near * 0.8, high=near * 1.2))


def zero(dtype, *dims):
    middle = 128 if dtype == "uint8" else 0
    return weight(integers(*dims, low=middle - 20, high=middle + 20, dtype=dtype))


def pair(dtype, near=0.02):
    return scale(near=near), zero(dtype)


def quantized(dtype, *dims):
    return levels(dtype, *dims), *pair(dtype)


def fused_cases():
    x = normal("batch", "seq", 8)
    yield from (case(op, x) for op in ("Gelu", "FastGelu", "QuickGelu"))
    yield from (case(op, x, w(8)) for op in ("BiasGelu", "FastGelu"))
    yield from (case("QuickGelu", x, alpha=alpha) for alpha in (1.0, -0.5))

    image, filters = normal("batch", 4, 6, 5), w(6, 2, 3, 3)
    window = {"group": 2, "pads": [1, 0, 1, 2], "strides": [2, 1]}
    yield case("FusedConv", image, filters, **window)
    yield case("FusedConv", image, filters, w(6), normal("batch", 6, 3, 5), activation="Relu", **window)
    yield from (case("FusedConv", image, filters, activation=op, **window) for op in ("Tanh", "Sigmoid"))
    for op, numbers in {"LeakyRelu": [0.3], "Clip": [-1.0, 2.0], "HardSigmoid": [0.3, 0.4]}.items():
        yield case("FusedConv", image, filters, w(6), activation=op, activation_params=numbers, **window)

    dense = normal("batch", 5), w(4, 5), w(4)
    for op, names in {
        **dict.fromkeys(["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"], ()),
        **dict.fromkeys(["LeakyRelu", "Elu", "ThresholdedRelu"], ("alpha",)),
        "HardSigmoid": ("alpha", "beta"),
        "Selu": ("alpha", "gamma"),
    }.items():
        numbers = {f"activation_{name}": 0.3 + index for index, name in enumerate(names)}
        yield case("FusedGemm", *dense, transB=1, alpha=0.5, beta=2.0, activation=op, **numbers)
    yield case("FusedGemm", normal(5, "batch"), w(5, 4), transA=1, activation="Relu")

    yield case("FusedMatMul", x, w(8, 3), alpha=0.25)
    yield case("FusedMatMul", x, x, transB=1)
    yield case("TransposeMatMul", x, x, transA=1, alpha=2.0)
    yield case("FusedMatMul", normal(8), normal("batch", 3, 8), transA=1, transB=1)
    yield case("FusedMatMul", normal(5, 2, 3, 4), normal(2, 3, 4, 6), transBatchA=1)
    yield case(
        "FusedMatMul",
        normal(4, 2, 3, 5),
        normal(6, 2, 3, 4),
        transBatchA=1,
        transA=1,
        transBatchB=1,
        transB=1,
    )


def elementwise_cases(t):
    x = quantized(t, "batch", "seq", 8)
    bare = levels(t, "batch", 8), scale(), None
    for op in ("QLinearAdd", "QLinearMul"):
        yield case(op, *x, *x, *pair(t, 0.04))
        yield case(op, *x, weight(levels(t, 8)), *pair(t), *pair(t, 0.04))
    yield case("QLinearSigmoid", *x, *pair(t, 1 / 200))
    yield case("QLinearSigmoid", *bare, scale(near=1 / 200), None)
    yield case("QLinearLeakyRelu", *x, *pair(t))
    yield case("QLinearLeakyRelu", *x, *pair(t), alpha=0.4)
    shares = weight(given(1 / 256, "float32")), weight(given(np.iinfo(t).min, t))
    for attributes in ({"opset": 13}, {"opset": 13, "axis": 1}, {"opset": 12, "axis": 1}, {"opset": 12}):
        yield case("QLinearSoftmax", *x, *shares, **attributes)
    yield case("QLinearConcat", *pair(t), *x, *quantized(t, "batch", 2, 8), *x, axis=-2)
    yield case("QLinearWhere", integers("seq", 1, high=2, dtype="bool"), *x, *quantized(t, 8), *pair(t))
    for dims, attributes in (((), {}), ((8,), {"axis": 2})):
        pairs = scale(*dims), zero(t, *dims)
        yield case("QuantizeLinear", normal("batch", "seq", 8), *pairs, **attributes)
        yield case("DequantizeLinear", x[0], *pairs, **attributes)


def image_cases(t):
    x = quantized(t, "batch", 4, 6, 4)
    for last in (0, 1):
        yield case("QLinearGlobalAveragePool", *x, *pair(t, 0.005), channels_last=last)
        for attributes in (
            {"strides": [2, 1]},
            {"pads": [1, 0, 1, 1], "count_include_pad": 1},
            {"pads": [1, 0, 1, 1]},
            {"strides": [2, 2], "ceil_mode": 1},
            {"auto_pad": "SAME_UPPER"},
        ):
            yield case(
                "QLinearAveragePool", *x, *pair(t), kernel_shape=[3, 2], channels_last=last, **attributes
            )
        filters = (
            weight(integers(5, 4, 3, 2, low=-60, high=60, dtype="int8")),
            scale(5),
            weight(given(0, "int8")),
        )
        bias = weight(integers(5, low=-999, high=999))
        yield case("QLinearConv", *x, *filters, *pair(t, 0.2), bias, channels_last=last, pads=[1, 0, 1, 0])
    yield case("NhwcMaxPool", x[0], kernel_shape=[2, 3], strides=[1, 2], pads=[0, 1, 1, 1])


def small_levels(*dims):
    """Without VNNI, ONNX Runtime's sums of pairs saturate unless the weights have 7 bits."""
    return weight(integers(*dims, low=-64, high=64, dtype="int8"))


def product_cases(t):
    a, sums = quantized(t, "batch", 7), weight(integers(5, low=-9999, high=9999))
    for dims in ((), (5,)):
        pairs = scale(*dims), zero("int8", *dims)
        yield case("QGemm", *a, small_levels(7, 5), *pairs)
        yield case("QGemm", *a, small_levels(5, 7), *pairs, sums, *pair(t, 0.1), transB=1, alpha=0.5)
        yield case("QGemm", *quantized(t, 7, "batch"), small_levels(7, 5), *pairs, sums, transA=1)
        x, b = levels(t, "batch", "seq", 7), small_levels(7, 5)
        yield case("MatMulIntegerToFloat", x, b, scale(), pairs[0])
        yield case("MatMulIntegerToFloat", x, b, scale(1), pairs[0], zero(t, 1), pairs[1], w(5))
        real, b = normal("batch", "seq", 7), b if t == "int8" else weight(levels(t, 7, 5))
        yield case("DynamicQuantizeMatMul", real, b, pairs[0])
        yield case("DynamicQuantizeMatMul", real, b, pairs[0], zero(t, *dims), w(5))


def blocked_cases():
    for bits, depth in ((4, 32), (4, 40), (8, 40), (2, 48)):
        blocks = -(-depth // 16)
        operands = normal("batch", depth), weight(levels("uint8", 5, blocks, 2 * bits)), scale(5, blocks)
        sizes = {"K": depth, "N": 5, "bits": bits, "block_size": 16}
        packed = weight(levels("uint8", 5, -(-blocks * bits // 8)))
        yield case("MatMulNBits", *operands, **sizes)
        yield case("MatMulNBits", *operands, packed, None, w(5), **sizes)
        if bits == 4:
            yield case("MatMulNBits", *operands, w(5, blocks), **sizes)


def norm_cases():
    x, with_sum = normal("batch", "seq", 8), ("y", "", "", "sum")
    yield case("SkipLayerNormalization", x, x, w(8))
    yield case("SkipLayerNormalization", x, normal("seq", 8), w(8), w(8), epsilon=0.1)
    yield case("SkipLayerNormalization", x, x, w(8), w(8), w(8), outputs=with_sum)
    yield case("SkipSimplifiedLayerNormalization", x, x, w(8), epsilon=0.1)
    yield case("SkipSimplifiedLayerNormalization", x, x, w(8), w(8), outputs=with_sum)
    yield case("SimplifiedLayerNormalization", x, w(8))
    yield case("SimplifiedLayerNormalization", normal("batch", 2, 4), w(2, 4), axis=1, epsilon=0.1)

    def ids(high):
        return integers("batch", "seq", high=high)

    tables, norm, three = (w(11, 8), w(9, 8)), (w(8), w(8)), ("y", "lengths", "sum")
    yield case("EmbedLayerNormalization", ids(11), None, *tables, None, *norm, outputs=three[:2])
    yield case("EmbedLayerNormalization", ids(11), ids(2), *tables, w(2, 8), *norm, ids(2), outputs=three)
    yield case(
        "EmbedLayerNormalization",
        ids(11),
        None,
        *tables,
        None,
        *norm,
        None,
        ids(9),
        epsilon=0.1,
        outputs=three,
    )


def attention_cases():
    layer = normal("batch", "seq", 8), w(8, 24, scale=0.3), w(24)
    masks = [
        None,
        integers("batch", low=1, high=3),
        *(integers("batch", *dims, high=9) for dims in (("seq",), ("seq", "seq"))),
    ]
    yield from (case("Attention", *layer, mask, num_heads=2) for mask in masks)
    yield case(
        "Attention", *layer, masks[1], num_heads=4, unidirectional=1, scale=0.7, mask_filter_value=-2.0
    )
    yield case("Attention", *layer, None, None, normal(1, 2, "seq", "seq"), num_heads=2)
    yield case("Attention", *layer, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    past, both = normal(2, "batch", 2, 3, 4), ("y", "present")
    yield case("Attention", *layer, None, past, num_heads=2, unidirectional=1, outputs=both)
    integer = levels("uint8", "batch", "seq", 8), small_levels(8, 24), w(24), scale(near=0.01)
    yield case("QAttention", *integer, scale(24), masks[2], zero("uint8"), zero("int8", 24), num_heads=2)
    yield case("QAttention", *integer, scale(), None, zero("uint8"), None, past, num_heads=2, outputs=both)


BYTES = ("uint8", "int8")
FAMILIES = {
    "fused": [*fused_cases()],
    "elementwise": [each for t in BYTES for each in elementwise_cases(t)],
    "images": [each for t in BYTES for each in image_cases(t)],
    "products": [each for t in BYTES for each in product_cases(t)],
    "blocked": [*blocked_cases()],
    "norms": [*norm_cases()],
    "attention": [*attention_cases()],
}


def build(cases, version=1):
    """One model with a node for each case, and its inputs by name."""
    nodes, weights, inputs, outputs = [], [], {}, []
    for number, each in enumerate(cases):
        names = [f"x{number}_{index}" if operand else "" for index, operand in enumerate(each.operands)]
        for name, operand in zip(names, each.operands):
            if operand and operand.is_weight:
                weights.append(numpy_helper.from_array(operand.make(SIZES, name), name))
            elif operand:
                inputs[name] = operand
        results = [name and f"{name} of {each}" for name in each.outputs]
        domain = "" if each.op == "SimplifiedLayerNormalization" else "com.microsoft"
        nodes.append(helper.make_node(each.op, names, results, domain=domain, **each.attributes))
        outputs += [helper.make_empty_tensor_value_info(name) for name in results if name]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)), x.dims)
        for name, x in inputs.items()
    ]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", version)]
    graph = helper.make_graph(nodes, "cases", declared, outputs, weights)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


def assert_agrees(got, expected, name):
    """A real number that is half-way between two levels may round to either."""
    if expected.dtype not in (np.uint8, np.int8):
        harness.assert_close(got, expected, name)
        return
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), name
    errors = np.abs(got.astype(int) - expected)
    assert errors.max() <= 1, name
    assert errors.sum() <= 1 + errors.size // 100, name


@pytest.mark.parametrize("family", FAMILIES)
def test_ops_agree(family, tmp_path):
    model, operands = build(FAMILIES[family])
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    # With symbolic sizes every op is offered to a backend, so none waits for a run to be lowered.
    assert [op for op in harness.transform(path)["host_ops"] if op["reason"] != "folded"] == []
    for sizes, flags in ((SIZES, []), (OTHER_SIZES, ["--reference"])):
        inputs = {name: operand.make(sizes, name) for name, operand in operands.items()}
        expected = onnx_runtime.run(path, inputs)
        for output, got, wanted in zip(model.graph.output, harness.run(path, inputs, *flags), expected):
            assert_agrees(got, wanted, output.name)


X = normal(2, 3, 8)
LAYER = X, w(8, 24), w(24)
BLOCKED = normal(2, 16), weight(levels("uint8", 1, 1, 8)), scale(1)
TABLES = w(4, 8), w(4, 8), None, w(8), w(8)
REFUSALS = [
    (case("Gelu", X, X), "takes at most 1"),
    (case("Gelu", X, approximate="tanh"), "attribute 'approximate' is not supported"),
    (case("FusedConv", X, w(2, 3, 1), activation="Swirl"), "activation = 'Swirl' is not supported"),
    (case("FusedConv", X, w(2, 3, 1), activation="Clip"), "Clip needs 2 activation_params"),
    (case("FusedGemm", normal(2, 8), w(8, 2), activation="Relu", activation_alpha=1.0), "activation_alpha"),
    (case("FusedMatMul", normal(2, 8), w(8, 2), transBatchA=1), "transBatchA needs a rank of at least 3"),
    (case("QLinearSigmoid", levels("uint8", 2, 3), scale(3), None, scale()), "must be a single scale"),
    (case("QLinearConcat", *pair("uint8"), *quantized("uint8", 2), scale(), axis=0), "needs a scale"),
    (case("MatMulNBits", *BLOCKED, K=16, N=1, block_size=16, bits=3), "bits = 3 is not supported"),
    (case("MatMulNBits", *BLOCKED, K=16, N=1, block_size=0), "must be positive"),
    (case("MatMulNBits", *BLOCKED, K=16, N=2, block_size=16), "Reshape"),
    (case("Attention", *LAYER, num_heads=3), "doesn't divide into 3 heads"),
    (case("Attention", *LAYER), "doesn't divide into 0 heads"),
    (case("Attention", *LAYER, num_heads=2, do_rotary=1), "do_rotary = 1 is not supported"),
    (case("Attention", *LAYER, integers(4, high=3), num_heads=2), "only a mask of [batch]"),
    (case("EmbedLayerNormalization", given([[0, -1]], "int32"), None, *TABLES), "word id"),
]


@pytest.mark.parametrize(
    ("refused", "words", "version"),
    [*((*each, 1) for each in REFUSALS), (case("Gelu", X), "version 2 of its domain", 2)],
    ids=str,
)
def test_refusals_name_the_cause(refused, words, version, tmp_path):
    model, operands = build([refused], version)
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(harness.CommandError) as refusal:
        harness.run(tmp_path / "model.onnx", {name: x.make(SIZES, name) for name, x in operands.items()})
    assert refusal.value.status == 1
    assert words in refusal.value.message
