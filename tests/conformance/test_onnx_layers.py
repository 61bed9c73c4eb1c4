"""Resampling, attention, recurrent and spectral layers with drawn shapes and attributes, against oracles."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import harness
from test_core_ops import floats, switches, window

DRAWS = 25  # nodes in each model


@dataclass
class Constant:
    value: object


@dataclass
class Node:
    op: str
    operands: list  # each an input of the run, a Constant, or None
    attributes: dict = field(default_factory=dict)
    n_outputs: int = 1


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def maybe(rng, value):
    return pick(rng, value, None)


def reals(values):
    return np.asarray(values, np.float32)


def make_model(nodes, opset, is_symbolic):
    graph = onnx.GraphProto(name="layers")
    feeds = {}
    for number, node in enumerate(nodes):
        names = ["" if x is None else f"x{number}_{index}" for index, x in enumerate(node.operands)]
        for name, x in zip(names, node.operands):
            if isinstance(x, Constant):
                graph.initializer.append(numpy_helper.from_array(np.asarray(x.value), name))
            elif x is not None:
                dims = [f"{name}_{axis}" for axis in range(x.ndim)] if is_symbolic else x.shape
                element = helper.np_dtype_to_tensor_dtype(x.dtype)
                graph.input.append(helper.make_tensor_value_info(name, element, dims))
                feeds[name] = x
        outputs = [f"y{number}_{index}" for index in range(node.n_outputs)]
        graph.node.append(helper.make_node(node.op, names, outputs, **node.attributes))
        graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), feeds


def onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


# Images


def image(rng, least=2):
    return floats(rng, [*rng.integers(1, 3, 2), *rng.integers(least, 9, 2)])


def resize(rng):
    """ONNX Runtime differs from the specification under align_corners, so that is in `resize_any_axes`."""
    modes = ("half_pixel", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric")
    attributes = {
        "mode": pick(rng, "nearest", "linear", "cubic"),
        "coordinate_transformation_mode": pick(rng, *modes),
        "nearest_mode": pick(rng, "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    }
    scales = reals([1, 1, *rng.choice([0.5, 0.7, 1.5, 2, 2.3, 3], 2)])
    return Node("Resize", [image(rng), Constant(reals([])), Constant(scales)], attributes)


def resize_any_axes(rng):
    x = floats(rng, rng.integers(3, 7, rng.integers(1, 4)))
    axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)].tolist()
    transformation = pick(rng, "half_pixel", "align_corners", "tf_crop_and_resize")
    attributes = switches(rng, "antialias", "exclude_outside") | {
        "mode": pick(rng, "linear", "cubic"),
        "coordinate_transformation_mode": transformation,
        "keep_aspect_ratio_policy": pick(rng, "stretch", "not_larger", "not_smaller"),
        "extrapolation_value": 7.0,
        "axes": axes,
    }
    roi = reals([*rng.uniform(-0.3, 0.4, len(axes)), *rng.uniform(0.6, 1.3, len(axes))])
    roi = roi if transformation == "tf_crop_and_resize" else None
    return Node("Resize", [x, roi, None, Constant(rng.integers(4, 10, len(axes)))], attributes)


def resize_10(rng):
    scales = reals([1, 1, *rng.choice([0.5, 0.6, 1.5, 2], 2)])
    attributes = {"mode": pick(rng, "nearest", "linear")}
    return Node("Resize", [image(rng), pick(rng, scales, Constant(scales))], attributes)


def resize_11(rng):
    attributes = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    scales = reals([1, 1, *rng.choice([0.5, 1.5, 2, 4], 2)])
    return Node("Resize", [image(rng), Constant(reals([])), Constant(scales)], attributes)


def upsample_7(rng):
    scales = [1.0, 1.0, *rng.choice([1.5, 2, 3], 2)]
    return Node("Upsample", [image(rng)], {"mode": pick(rng, "nearest", "linear"), "scales": scales})


def lp_pool(rng):
    sizes, attributes = window(rng)
    x, p = floats(rng, [2, 2, *sizes]), {"p": int(rng.integers(1, 4))}
    return pick(rng, Node("LpPool", [x], attributes | p), Node("GlobalLpPool", [x], p))


def max_unpool(rng):
    x = image(rng)
    kernel, strides = rng.integers(2, 4, (2, 2))
    size = np.prod([*x.shape[:2], *((np.array(x.shape[2:]) - 1) * strides + kernel - 1)])
    attributes = {"kernel_shape": kernel.tolist(), "strides": strides.tolist(), "pads": [1, 0, 0, 1]}
    return Node("MaxUnpool", [x, rng.permutation(size)[: x.size].reshape(x.shape)], attributes)


def regions(rng):
    x = image(rng)
    corners = rng.uniform(-4, 9, (3, 2))
    boxes = reals(np.hstack([corners, corners + rng.uniform(0.1, 9, (3, 2))]))
    images = rng.integers(0, len(x), 3)
    height, width = rng.integers(1, 4, 2).tolist()
    attributes = {"spatial_scale": pick(rng, 0.5, 1.0)}
    if rng.random() < 0.3:
        rows = reals(np.column_stack([images, boxes]))
        return Node("MaxRoiPool", [x, rows], attributes | {"pooled_shape": [height, width]})
    attributes |= {"output_height": height, "output_width": width, "mode": pick(rng, "avg", "max")}
    return Node("RoiAlign", [x, boxes, images], attributes | {"sampling_ratio": int(rng.integers(3))})


def suppression(rng):
    batch, classes, count = rng.integers(1, [3, 3, 20])
    boxes = reals(rng.uniform(0, 4, (batch, count, 4)))
    scores = reals(rng.integers(0, 8, (batch, classes, count)))
    limits = [Constant([int(rng.integers(9))]), Constant(reals([rng.random()])), maybe(rng, reals([3]))]
    return Node("NonMaxSuppression", [boxes, scores, *limits], switches(rng, "center_point_box"))


def grid_sample(rng, modes=("linear", "nearest", "cubic"), ranks=(2, 3)):
    mode, rank = pick(rng, *modes), pick(rng, *ranks)
    rank = 2 if "cubic" in mode else rank
    x = floats(rng, [2, 2, *rng.integers(2, 6, rank)])
    grid = 1.5 * floats(rng, [2, *rng.integers(1, 4, rank), rank])
    attributes = {"mode": mode, "padding_mode": pick(rng, "zeros", "border", "reflection")}
    return Node("GridSample", [x, grid], attributes | switches(rng, "align_corners"))


def grid_sample_16(rng):
    return grid_sample(rng, ("bilinear", "nearest", "bicubic"), (2,))


def affine_grid(rng):
    rank = rng.integers(2, 4)
    size = Constant([2, 1, *rng.integers(2, 5, rank)])
    return Node("AffineGrid", [floats(rng, [2, rank, rank + 1]), size], switches(rng, "align_corners"))


def sliding(rng, rank):
    """An image's sizes, a kernel, how many places that has, and the attributes."""
    kernel, strides, dilations = rng.integers(1, [[4], [3], [3]], (3, rank))
    pads = rng.integers(0, 2, 2 * rank)
    sizes = (kernel - 1) * dilations + rng.integers(1, 4, rank)
    places = (sizes + pads[:rank] + pads[rank:] - (kernel - 1) * dilations - 1) // strides + 1
    attributes = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist()}
    return sizes, kernel, places, attributes


def col2im(rng):
    sizes, kernel, places, attributes = sliding(rng, rng.integers(2, 4))
    x = floats(rng, [2, 2 * kernel.prod(), places.prod()])
    return Node("Col2Im", [x, Constant(sizes), Constant(kernel)], attributes)


def deform_conv(rng):
    sizes, kernel, places, attributes = sliding(rng, 2)
    groups, offset_groups = rng.integers(1, 3, 2).tolist()
    x, weights = floats(rng, [2, 4, *sizes]), floats(rng, [2, 4 // groups, *kernel])
    offsets, mask = (floats(rng, [2, n * offset_groups * kernel.prod(), *places]) for n in (2, 1))
    operands = [x, Constant(weights), offsets, maybe(rng, floats(rng, [2])), maybe(rng, mask)]
    return Node("DeformConv", operands, attributes | {"group": groups, "offset_group": offset_groups})


# Normalizations


def normalization(rng):
    x = floats(rng, [2, 6, *rng.integers(2, 4, rng.integers(1, 4))])
    vectors = [Constant(floats(rng, [6])) for _ in range(4)]
    axis = int(rng.integers(-x.ndim, x.ndim))
    return pick(
        rng,
        Node("InstanceNormalization", [x, *vectors[:2]], {"epsilon": 0.1}),
        Node("GroupNormalization", [x, *vectors[:2]], {"num_groups": pick(rng, 1, 2, 3)}),
        Node("RMSNormalization", [x, Constant(floats(rng, x.shape[axis:]))], {"axis": axis}),
        Node("LpNormalization", [x], {"axis": axis, "p": pick(rng, 1, 2)}),
        Node("MeanVarianceNormalization", [x], {"axes": [0, 1]}),
        Node("BatchNormalization", [x, *vectors], {"training_mode": 1, "momentum": 0.7}, 3),
    )


def group_normalization_18(rng):
    groups = pick(rng, 1, 2, 3)
    operands = [floats(rng, [2, 6, 3]), floats(rng, [groups]), Constant(floats(rng, [groups]))]
    return Node("GroupNormalization", operands, {"num_groups": groups})


# Steps in time


def packed(heads):
    batch, count, steps, size = heads.shape
    return heads.transpose(0, 2, 1, 3).reshape(batch, steps, count * size)


def attention(rng):
    batch, groups, members, n_queries, n_keys, size, value_size = rng.integers(1, 4, 7).tolist()
    n_past = pick(rng, None, 0, 2)
    q = floats(rng, [batch, groups * members, n_queries, size])
    k, v = (floats(rng, [batch, groups, n_keys, n]) for n in (size, value_size))
    past = [None if n_past is None else floats(rng, [batch, groups, n_past, n]) for n in (size, value_size)]
    attributes = switches(rng, "is_causal") | {"qk_matmul_output_mode": int(rng.integers(1, 4))}
    attributes |= pick(rng, {}, {"scale": 0.3}) | pick(rng, {}, {"softcap": 1.5})

    # The reference makes NaN of a boolean mask that is causal too.
    width = rng.integers(1, n_keys + (n_past or 0) + 1)
    mask = floats(rng, [*pick(rng, [], [batch, 1], [groups * members]), n_queries, width])
    if not attributes["is_causal"] and rng.random() < 0.5:
        mask = (mask > 0) | (np.arange(width) == 0)
    lengths = rng.integers(1, n_keys + 1, batch) if n_past is None and mask.ndim == 4 else None
    if rng.random() < 0.5:
        q, k, v = map(packed, (q, k, v))
        attributes |= {"q_num_heads": groups * members, "kv_num_heads": groups}
    if rng.random() < 0.2:
        k, v = Constant(k), Constant(v)
    masks = [mask, *past, lengths] if rng.random() < 0.7 else [None, *past]
    return Node("Attention", [q, k, v, *masks], attributes, pick(rng, 1, 3, 4))


def rotary_embedding(rng):
    batch, heads, steps, pairs = rng.integers(1, 4, 4).tolist()
    spare = pick(rng, 0, 2)
    x = floats(rng, [batch, heads, steps, 2 * pairs + spare])
    attributes = switches(rng, "interleaved") | {"rotary_embedding_dim": 2 * pairs if spare else 0}
    if rng.random() < 0.5:
        x, attributes = packed(x), attributes | {"num_heads": heads}
    positions = maybe(rng, rng.integers(0, 5, (batch, steps)))
    angles = floats(rng, [batch, steps, pairs] if positions is None else [5, pairs])
    return Node("RotaryEmbedding", [x, np.cos(angles), np.sin(angles), positions], attributes)


def linear_attention(rng):
    batch, steps, groups, members, size, value_size = rng.integers(1, 4, 6).tolist()
    rule = pick(rng, "linear", "gated", "delta", "gated_delta")
    widths = [groups * members * size, groups * size, groups * value_size]
    widths += [pick(rng, groups, groups * size), pick(rng, 1, groups)]
    q, k, v, decay, beta = (floats(rng, [batch, steps, width]) for width in widths)
    state = maybe(rng, floats(rng, [batch, groups, size, value_size]))
    operands = [q, k, v, state, decay if "gated" in rule else None, beta if "delta" in rule else None]
    attributes = {"update_rule": rule, "q_num_heads": groups * members, "kv_num_heads": groups}
    return Node("LinearAttention", operands, attributes, 2)


def causal_conv(rng):
    batch, channels, steps, taps = rng.integers(1, 5, 4)
    x, weights = floats(rng, [batch, channels, steps]), Constant(floats(rng, [channels, 1, taps]))
    operands = [x, weights, maybe(rng, floats(rng, [channels]))]
    operands.append(maybe(rng, floats(rng, [batch, channels, taps - 1])))
    return Node("CausalConvWithState", operands, {"activation": pick(rng, "none", "silu")}, 2)


def recurrence(rng):
    op, gates, n_functions = pick(rng, ("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction = pick(rng, "forward", "reverse", "bidirectional")
    ways = 2 if direction == "bidirectional" else 1
    steps, batch, width, size = rng.integers(1, 5, 4).tolist()
    attributes = {"direction": direction, "hidden_size": size} | pick(rng, {}, {"clip": 0.8})
    attributes |= switches(rng, *{"RNN": [], "GRU": ["linear_before_reset"], "LSTM": ["input_forget"]}[op])
    if rng.random() < 0.6:
        # ONNX Runtime's RNN wants a parameter for every function, whether that takes one or not.
        names = ["HardSigmoid", "ScaledTanh", "Affine"]
        names += ["Tanh", "Sigmoid", "Relu", "Softsign", "LeakyRelu", "Elu"] if op != "RNN" else []
        attributes["activations"] = [pick(rng, *names) for _ in range(ways * n_functions)]
        for name in ("activation_alpha", "activation_beta"):
            attributes[name] = rng.uniform(0.2, 0.8, ways * n_functions).tolist()

    operands = [floats(rng, [steps, batch, width])]
    operands += [Constant(floats(rng, [ways, gates * size, n]) / 2) for n in (width, size)]
    optional = [floats(rng, [ways, 2 * gates * size]), rng.integers(0, steps + 1, batch).astype(np.int32)]
    optional.append(floats(rng, [ways, batch, size]))
    if op == "LSTM":
        optional += [floats(rng, [ways, batch, size]), floats(rng, [ways, 3 * size])]
    return Node(op, operands + [maybe(rng, x) for x in optional], attributes, 3 if op == "LSTM" else 2)


def dft(rng):
    attributes = switches(rng, "inverse", "onesided")
    parts = 1 + attributes["inverse"] if attributes["onesided"] else pick(rng, 1, 2)
    x = floats(rng, [*rng.integers(2, 12, rng.integers(1, 4)), parts])
    length = maybe(rng, Constant(pick(rng, 1, 2, 7, 16, 100)))
    axis = rng.integers(x.ndim - 1) - pick(rng, 0, x.ndim)
    return Node("DFT", [x, length, pick(rng, Constant(axis), np.array(axis))], attributes)


def spectra(rng):
    length = int(rng.integers(3, 20))
    signal = floats(rng, [2, length + rng.integers(20), 1])
    frames = [Constant(rng.integers(1, 6)), maybe(rng, floats(rng, [length])), Constant(length)]
    edges = [Constant(reals(hertz)) for hertz in (rng.uniform(0, 300), rng.uniform(3000, 8000))]
    shape = pick(rng, "Hann", "Hamming", "Blackman")
    return pick(
        rng,
        Node("STFT", [signal, *frames], switches(rng, "onesided")),
        Node(f"{shape}Window", [pick(rng, np.array(length), Constant(length))], switches(rng, "periodic")),
        Node("MelWeightMatrix", [Constant(length), Constant(400), Constant(16000), *edges]),
    )


FAMILIES = [
    (resize, 19, onnx_runtime),
    (resize_any_axes, 19, reference),
    (resize_10, 10, onnx_runtime),
    (resize_11, 11, onnx_runtime),
    (upsample_7, 7, onnx_runtime),
    (lp_pool, 18, onnx_runtime),
    (max_unpool, 11, onnx_runtime),
    (regions, 10, onnx_runtime),
    (regions, 16, onnx_runtime),
    (suppression, 11, onnx_runtime),
    (grid_sample, 20, onnx_runtime),
    (grid_sample_16, 16, onnx_runtime),
    (affine_grid, 20, onnx_runtime),
    (col2im, 18, reference),
    (deform_conv, 19, onnx_runtime),
    (normalization, 23, onnx_runtime),
    (group_normalization_18, 18, onnx_runtime),
    (attention, 24, reference),
    (rotary_embedding, 23, reference),
    (linear_attention, 27, reference),
    (causal_conv, 27, reference),
    (recurrence, 14, onnx_runtime),
    (dft, 20, reference),
    (spectra, 17, onnx_runtime),
]


def assert_answers(nodes, model, feeds, expected, folder):
    path = folder / "model.onnx"
    onnx.save(model, path)
    labels = [
        f"{node.op} of {[getattr(x, 'shape', x) for x in node.operands]} with {node.attributes}"
        for node in nodes
        for _ in range(node.n_outputs)
    ]
    for flags in ([], ["--reference"]):
        for got, wanted, label in zip(harness.run(path, feeds, *flags), expected, labels, strict=True):
            harness.assert_close(got, wanted, f"{label} {flags}")


@pytest.mark.parametrize("is_symbolic", [False, True], ids=["static", "symbolic"])
@pytest.mark.parametrize(("family", "opset", "oracle"), FAMILIES)
def test_drawn_nodes(family, opset, oracle, is_symbolic, tmp_path):
    rng = np.random.default_rng(int(is_symbolic))
    nodes = [family(rng) for _ in range(DRAWS)]
    model, feeds = make_model(nodes, opset, is_symbolic)
    assert_answers(nodes, model, feeds, oracle(model, feeds), tmp_path)


def test_a_batch_first_recurrence_is_a_transposed_one(tmp_path):
    """ONNX Runtime lacks layout=1, and the reference most other attributes."""
    rng = np.random.default_rng(0)
    nodes = [recurrence(rng) for _ in range(DRAWS)]
    expected = onnx_runtime(*make_model(nodes, 14, False))
    expected = [y.transpose(2, 0, 1, 3) if y.ndim == 4 else y.swapaxes(0, 1) for y in expected]
    for node in nodes:
        node.attributes["layout"] = 1
        node.operands = [x.swapaxes(0, 1) if np.ndim(x) == 3 else x for x in node.operands]
    assert_answers(nodes, *make_model(nodes, 14, True), expected, tmp_path)


def as_float64(x):
    if isinstance(x, Constant):
        return Constant(as_float64(x.value))
    return x.astype(np.float64) if getattr(x, "dtype", None) == np.float32 else x


@pytest.mark.parametrize(("family", "opset"), [(attention, 24), (resize_any_axes, 19), (col2im, 18)])
def test_float64(family, opset, tmp_path):
    rng = np.random.default_rng(2)
    nodes = [family(rng) for _ in range(DRAWS // 2)]
    for node in nodes:
        node.operands = list(map(as_float64, node.operands))
    model, feeds = make_model(nodes, opset, True)
    assert_answers(nodes, model, feeds, reference(model, feeds), tmp_path)


def ones(*dims):
    return np.ones(dims, np.float32)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("is_symbolic", [False, True], ids=["static", "symbolic"])
def test_a_query_that_sees_no_key_gives_zeros(is_symbolic, tmp_path):
    """As in PyTorch. The reference has NaNs in just those rows."""
    rng = np.random.default_rng(0)
    q, k, v = floats(rng, [2, 4, 3, 2]), floats(rng, [2, 2, 3, 2]), floats(rng, [2, 2, 3, 5])
    padded = np.tril(np.ones((3, 3), bool)) & np.array([[1, 1, 1], [0, 0, 1]], bool).reshape(2, 1, 1, 3)
    nodes = [
        Node("Attention", [q, k, v, padded], {"qk_matmul_output_mode": 3}, 4),
        Node("Attention", [q, k, v, reals([[-np.inf, 0, 1]] * 3)], {"is_causal": 1}),
        Node("Attention", [q, k, v, ones(2, 1, 3, 3), None, None, np.array([0, 2])]),
    ]
    model, feeds = make_model(nodes, 24, is_symbolic)
    expected = [np.nan_to_num(y) for y in reference(model, feeds)]
    assert_answers(nodes, model, feeds, expected, tmp_path)

    harness.transform(tmp_path / "model.onnx", "--export-onnx", tmp_path / "export.onnx")
    harness.assert_all_close(onnx_runtime(onnx.load(tmp_path / "export.onnx"), feeds), expected)


def test_empty_batches(tmp_path):
    heads, pixels, vector = ones(0, 2, 3, 4), ones(0, 2, 4, 4), Constant(ones(2))
    cases = [
        (Node("Attention", [ones(0, 4, 3, 4), heads, heads], {"is_causal": 1}), (0, 4, 3, 4)),
        (Node("RotaryEmbedding", [heads, ones(0, 3, 2), ones(0, 3, 2)], {"interleaved": 1}), heads.shape),
        (Node("GroupNormalization", [pixels, vector, vector], {"num_groups": 2}), pixels.shape),
        (Node("RMSNormalization", [pixels, ones(4)]), pixels.shape),
        (Node("Resize", [pixels, None, Constant(reals([1, 1, 2, 0.7]))], {"mode": "cubic"}), (0, 2, 8, 2)),
        (Node("GridSample", [pixels, ones(0, 3, 3, 2)]), (0, 2, 3, 3)),
        (Node("RoiAlign", [pixels, ones(0, 4), np.zeros(0, np.int64)]), (0, 2, 1, 1)),
        (Node("GRU", [ones(3, 0, 1), ones(1, 3, 1), ones(1, 3, 1)]), (3, 1, 0, 1)),
        (Node("DFT", [ones(0, 5, 1)]), (0, 5, 2)),
    ]
    nodes = [node for node, _ in cases]
    assert_answers(nodes, *make_model(nodes, 24, True), [ones(*shape) for _, shape in cases], tmp_path)


PIXELS = ones(1, 1, 2, 2)
CELL = [ones(2, 1, 1), ones(1, 1, 1), ones(1, 1, 1)]
BAD_NODES = [
    (Node("Resize", [PIXELS, None, reals([1, 1, np.nan, 1])]), "scale of -?nan"),
    (Node("Resize", [PIXELS, None, reals([2, 2])]), r"must have \[4\]"),
    (Node("Resize", [ones(0), None, None, np.array([3])]), "empty"),
    (Node("Resize", [ones(2), None, ones(1), np.array([3])]), "both"),
    (Node("RoiAlign", [PIXELS, ones(1, 4), np.array([1])]), "index 1"),
    (Node("RoiAlign", [PIXELS, np.inf * ones(1, 4), np.array([0])]), "edge at inf"),
    (Node("MaxRoiPool", [PIXELS, ones(1, 5)], {"pooled_shape": [1, 1]}), "in image 1"),
    (Node("MaxUnpool", [PIXELS, np.full(PIXELS.shape, 9)], {"kernel_shape": [2, 2]}), "index 9"),
    (Node("Col2Im", [ones(1, 4, 3), np.array([3, 3]), np.array([2, 2])]), r"must have \[1,4,4\]"),
    (Node("DeformConv", [PIXELS, Constant(PIXELS), ones(1, 4, 1, 1)]), r"must have \[1,8,1,1\]"),
    (Node("NonMaxSuppression", [ones(1, 2, 4), ones(1, 1, 3)]), r"must have \[1,3,4\]"),
    (Node("RNN", [*CELL, None, np.array([3], np.int32)]), "length 3"),
    (Node("RNN", CELL, {"activations": ["Gelu"]}), "Gelu"),
    (Node("LSTM", CELL), r"must have \[1,4,1\]"),
    (Node("Attention", [PIXELS, PIXELS, PIXELS, ones(2, 3)]), "mask|broadcast"),
    (Node("Attention", [ones(1, 3, 2, 2), ones(1, 2, 2, 2), ones(1, 2, 2, 2)]), "whole number|Reshape"),
    (Node("RotaryEmbedding", [PIXELS, ones(3, 1), ones(3, 1), np.array([[0, 3]])]), "index 3"),
    (Node("DFT", [ones(4, 2), None, np.array(-1)]), "last axis"),
    (Node("STFT", [ones(1, 4, 1), np.array(0)]), "at least 1"),
    (Node("STFT", [ones(1, 4, 1), np.array(1), ones(5)]), "no frames"),
]


@pytest.mark.parametrize(("node", "message"), BAD_NODES, ids=[node.op for node, _ in BAD_NODES])
def test_a_bad_run_names_its_cause(node, message, tmp_path):
    model, feeds = make_model([node], 24, True)
    onnx.save(model, tmp_path / "model.onnx")
    for flags in ([], ["--reference"]):
        with pytest.raises(harness.CommandError, match=f"(?s)status 1:.*({message})"):
            harness.run(tmp_path / "model.onnx", feeds, *flags)
