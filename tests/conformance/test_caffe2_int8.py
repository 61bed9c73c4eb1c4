"""Caffe2's quantized operators give its answers, within one step."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core

import harness
from cuts import SEVERAL, draw_blocklist
from models import caffe2_int8
from models.caffe2_int8 import Net, Quantized

SCALE, ZERO_POINT = 0.05, 117
SAME = {"Y_scale": SCALE, "Y_zero_point": ZERO_POINT}
OTHER = {"Y_scale": 0.07, "Y_zero_point": 101}
SHARES = {"Y_scale": 1 / 256, "Y_zero_point": 0}
NHWC = {"order": "NHWC"}


@dataclass
class Case:
    """The inputs' shapes, and for a layer that of its weights. Only the first input has the usual pair."""

    op: str
    shapes: list
    arguments: dict = field(default_factory=dict)
    weights: tuple = ()

    def __str__(self) -> str:
        return f"{self.op}{self.shapes}{self.weights or ''}{self.arguments}".replace(" ", "").replace("'", "")

    def draw(self):
        """The net, and its inputs."""
        rng = np.random.default_rng(zlib.crc32(str(self).encode()))
        inputs = {}
        for index, shape in enumerate(self.shapes):
            shift = 0 if self.op == "Int8Concat" else index
            levels = rng.integers(0, 256, shape, np.uint8)
            inputs[f"x{index}"] = Quantized(levels, SCALE + shift / 64, ZERO_POINT + 9 * shift)
        if self.op == "Int8Quantize":
            inputs["x0"] = rng.normal(0, 5, self.shapes[0]).astype(np.float32)
        weights = dict(zip("wb", caffe2_int8.draw_layer(rng, self.weights, SCALE))) if self.weights else {}
        outputs = ["y", "old_shape"] if self.op == "Int8Reshape" else ["y"]
        op = core.CreateOperator(self.op, [*inputs, *weights], outputs, **self.arguments)
        return Net([op], weights, list(inputs), outputs), inputs


def convolutions():
    for op in ("Int8Conv", "Int8ConvRelu"):
        yield Case(op, [(2, 7, 6, 4)], {"kernel": 3, **NHWC, **OTHER}, (5, 3, 3, 4))
        yield Case(op, [(1, 1, 1, 1)], {"kernel": 1, **NHWC, **OTHER}, (1, 1, 1, 1))
    for arguments, weights in [
        ({"kernel": 3, "pad": 1, "stride": 2}, (5, 3, 3, 4)),
        ({"kernel": 3, "pad": 2, "dilation": 2}, (3, 3, 3, 4)),
        ({"kernel": 3, "pad": 1, "group": 2}, (6, 3, 3, 2)),
        ({"kernel": 3, "pad": 1, "group": 4}, (4, 3, 3, 1)),
        ({"kernel_h": 1, "kernel_w": 3, "stride_h": 2, "stride_w": 1}, (5, 1, 3, 4)),
        ({"kernels": [3, 2], "pads": [2, 0, 1, 1]}, (5, 3, 2, 4)),
        ({"kernel": 3, "stride": 2, "legacy_pad": 1}, (5, 3, 3, 4)),
        ({"kernel": 3, "stride": 2, "legacy_pad": 2}, (5, 3, 3, 4)),
    ]:
        yield Case("Int8Conv", [(2, 7, 6, 4)], {**arguments, **NHWC, **OTHER}, weights)


def poolings():
    for op, result in (("Int8MaxPool", SAME), ("Int8AveragePool", OTHER)):
        for arguments in [
            {"kernel": 2, "stride": 2},
            {"kernel": 3, "stride": 2, "pad": 1},
            {"kernel_h": 3, "kernel_w": 2, "pad_t": 1, "pad_l": 0, "pad_b": 2, "pad_r": 1},
            {"kernel": 3, "stride": 2, "legacy_pad": 2},
            {"kernel": 3, "stride": 2, "legacy_pad": 3},
            {"global_pooling": 1},
        ]:
            yield Case(op, [(2, 7, 6, 3)], {**arguments, **NHWC, **result})


CASES = [
    *convolutions(),
    *poolings(),
    Case("Int8Quantize", [(3, 37)], OTHER),
    Case("Int8Quantize", [(1,)]),
    Case("Int8Quantize", [(0, 4)], OTHER),
    Case("Int8Dequantize", [(3, 2, 5)]),
    Case("Int8Dequantize", [(0, 4)]),
    Case("Int8FC", [(3, 40)], OTHER, (7, 40)),
    Case("Int8FC", [(2, 3, 2, 5)], OTHER, (9, 30)),
    Case("Int8FC", [(1, 1)], OTHER, (1, 1)),
    Case("Int8FC", [(3, 40)], {}, (7, 40)),
    Case("Int8FC", [(0, 8)], OTHER, (3, 8)),
    *(Case(op, [(2, 3, 17)] * 2, OTHER) for op in ("Int8Add", "Int8Sum", "Int8SumRelu")),
    Case("Int8Add", [(1,)] * 2, OTHER),
    Case("Int8Add", [(0, 3)] * 2, OTHER),
    Case("Int8Relu", [(3, 37)], SAME),
    Case("Int8Relu", [(1,)], SAME),
    Case("Int8Concat", [(2, 3, 2, 4), (2, 3, 2, 1), (2, 3, 2, 2)], {**NHWC, **SAME}),
    Case("Int8Concat", [(2, 3, 2, 4), (2, 1, 2, 4)], {"order": "NCHW", **SAME}),
    Case("Int8Concat", [(2, 3), (1, 3)], SAME),
    Case("Int8Concat", [(2, 3), (2, 5)], {"axis": 1, **SAME}),
    Case("Int8Concat", [(2, 3)], SAME),
    Case("Int8Reshape", [(2, 3, 4)], {"shape": [0, -1], **SAME}),
    Case("Int8Reshape", [(2, 3, 4)], {"shape": [4, 1, 6], **SAME}),
    *(Case("Int8Flatten", [(2, 3, 4)], {"axis": axis, **SAME}) for axis in (0, 2, 3)),
    Case("Int8Flatten", [(0, 3, 4)], SAME),
    Case("Int8Softmax", [(3, 10)], SHARES),
    Case("Int8Softmax", [(2, 2, 3)], SHARES),
    Case("Int8Softmax", [(2, 1)], SHARES),
    Case("Int8Sigmoid", [(3, 100)], SHARES),
]


def levels_of(value):
    return value.levels if isinstance(value, Quantized) else value


def assert_within_a_step(actual, expected):
    """Rounding differs only now and then, so a bias of half a step would show too."""
    assert (actual.dtype, actual.shape) == (expected.levels.dtype, expected.levels.shape)
    errors = actual.astype(int) - expected.levels
    assert np.abs(errors).max(initial=0) <= 1
    assert errors.size < 50 or abs(errors.mean()) < 0.3


def check(net, inputs, expected, folder, *flags):
    """Compares the levels, and the scale and zero point that the command reports."""
    model, init = net.save(folder)
    words = harness.write_inputs(folder, {name: levels_of(value) for name, value in inputs.items()})
    for name, value in inputs.items():
        if isinstance(value, Quantized):
            words += ["--quantize", f"{name}:{value.scale},{value.zero_point}"]
    report = harness.nettransform_json("run", model, "--init", init, "--output-dir", folder, *words, *flags)
    outputs = harness.read_outputs(folder)
    assert len(outputs) == len(expected)
    for actual, described, wanted in zip(outputs, report["outputs"], expected):
        if not isinstance(wanted, Quantized):
            assert "quantization" not in described
            harness.assert_close(actual, wanted)
            continue
        assert_within_a_step(actual, wanted)
        assert np.float32(described["quantization"]["scales"]).tolist() == [np.float32(wanted.scale)]
        assert described["quantization"]["zero_points"] == [wanted.zero_point]


@pytest.mark.parametrize("what", CASES, ids=str)
def test_matches_caffe2(what, tmp_path):
    net, inputs = what.draw()
    expected = net.run(inputs)
    check(net, inputs, expected, tmp_path)
    symbolic = []
    for index, (name, value) in enumerate(inputs.items()):
        levels = levels_of(value)
        symbolic += [
            "--shape",
            f"{name}:{','.join([f'n{index}', *map(str, levels.shape[1:])])},{levels.dtype}",
        ]
    check(net, inputs, expected, tmp_path, *symbolic, "--reference")


NCHW = {"order": "NCHW"}
IMAGE = [(2, 3, 7, 6)]

# Caffe2's quantized ops can't run these, so its float ops judge them.
FLOAT_CASES = [
    ("Conv", Case("Int8Conv", IMAGE, {"kernel": 3, "pad": 1, **NCHW, **OTHER}, (5, 3, 3, 3))),
    ("Conv", Case("Int8Conv", [(2, 3, 9)], {"kernels": [3], **OTHER}, (4, 3, 3))),
    ("Conv", Case("Int8Conv", [(0, 3, 7, 6)], {"kernel": 3, **OTHER}, (5, 3, 3, 3))),
    ("Conv", Case("Int8Conv", IMAGE, {"kernel": 1, "Y_scale": 0.0005, "Y_zero_point": 9}, (40, 3, 1, 1))),
    ("MaxPool", Case("Int8MaxPool", IMAGE, {"kernel": 3, "pad": 1, **NCHW, **SAME})),
    ("MaxPool", Case("Int8MaxPool", IMAGE, {"kernel": 2, **OTHER})),
    ("AveragePool", Case("Int8AveragePool", IMAGE, {"kernel": 3, **NCHW, **OTHER})),
    ("FC", Case("Int8FC", [(2, 3, 8)], {"axis": 2, **OTHER}, (5, 8))),
    ("Sum", Case("Int8Sum", [(3, 40)] * 3, OTHER)),
    ("Sum", Case("Int8Sum", [(3, 40)], OTHER)),
    ("Relu", Case("Int8Relu", [(3, 40)], OTHER)),
    ("Flatten", Case("Int8Flatten", IMAGE, OTHER)),
    ("Softmax", Case("Int8Softmax", [(9, 8)], {"Y_scale": 0.005, "Y_zero_point": 20})),
    ("Sigmoid", Case("Int8Sigmoid", [(3, 40)], {"Y_scale": 0.005, "Y_zero_point": 20})),
]


def in_float_arithmetic(float_op, what):
    net, inputs = what.draw()
    reals = {name: value.real().astype(np.float32) for name, value in {**inputs, **net.weights}.items()}
    op = core.CreateOperator(float_op, list(reals), ["y"], **what.arguments)
    (real,) = Net([op], {}, list(reals), ["y"]).run(reals)
    scale, zero_point = what.arguments["Y_scale"], what.arguments["Y_zero_point"]
    levels = (np.rint(real / scale) + zero_point).clip(0, 255).astype(np.uint8)
    return [Quantized(levels, scale, zero_point)]


@pytest.mark.parametrize(("float_op", "what"), FLOAT_CASES, ids=str)
def test_matches_float_arithmetic(float_op, what, tmp_path):
    check(*what.draw(), in_float_arithmetic(float_op, what), tmp_path)


def test_fills_make_quantized_weights(tmp_path):
    weights = dict(zip("wb", caffe2_int8.draw_layer(np.random.default_rng(1), (30, 200), SCALE)))
    net = Net([core.CreateOperator("Int8Dequantize", "w", "real")], weights, [], ["real", "w", "b"])
    check(net, {}, net.run({}), tmp_path)
    model, init = net.save(tmp_path)
    listed = harness.nettransform_json("inspect", model, "--init", init)["quantized_weights"]
    assert {item["name"]: item["quantization"]["zero_points"] for item in listed} == {
        name: [value.zero_point] for name, value in weights.items()
    }


@pytest.mark.parametrize(
    ("what", "cause"),
    [
        (Case("Int8Add", [(3,)] * 2, {"Y_zero_point": 256}), "zero point 256"),
        (Case("Int8Add", [(3,)] * 2, {"Y_scale": 0.0}), "Y_scale"),
        (Case("Int8FC", [(2, 4)], {"dequantize_output": 1}, (3, 4)), "dequantize_output"),
        (Case("Int8Concat", [(3,)] * 2, {"add_axis": 1}), "add_axis"),
        (Case("Int8Softmax", [(2, 2, 2)], {"axis": 2}), "axis"),
    ],
    ids=str,
)
def test_refusals_name_their_cause(what, cause, tmp_path):
    with pytest.raises(harness.CommandError) as refusal:
        check(*what.draw(), [], tmp_path)
    assert refusal.value.status == 1
    assert cause in refusal.value.message


def test_an_input_with_no_scale_is_refused(tmp_path):
    net, inputs = Case("Int8Relu", [(3,)]).draw()
    with pytest.raises(harness.CommandError) as refusal:
        check(net, {"x0": inputs["x0"].levels}, [], tmp_path)
    assert "'x0' has no scale and zero point" in refusal.value.message


def test_a_saved_cut_remembers_an_inputs_quantization(tmp_path):
    net, inputs = Case("Int8FC", [(3, 40)], OTHER, (7, 40)).draw()
    model, init = net.save(tmp_path)
    cut = tmp_path / "cut.pb"
    hints = ["--shape", "x0:n,40,uint8", "--quantize", f"x0:{SCALE},{ZERO_POINT}"]
    assert harness.transform(model, "--init", init, *hints, "-o", cut)["host_ops"] == []
    (actual,) = harness.run(cut, {"x0": inputs["x0"].levels}, "--init", init)
    assert_within_a_step(actual, *net.run(inputs))
    assert "x0: uint8 [n,40] (scale 0.05, zero point 117)" in harness.nettransform(
        "inspect", cut, "--init", init
    )


@pytest.mark.parametrize(
    "value",
    ["", "0", "0,3f000000", "0,0.5,1", "0,7fc00000,1", "0,3f000000,2147483648", "1,3f000000,1,3f000000,1"],
)
def test_a_damaged_quantization_marker_is_refused(value, tmp_path):
    model, _ = Case("Int8Relu", [(3, 4)]).draw()[0].save(tmp_path)
    cut = tmp_path / "cut.pb"
    harness.transform(model, "--shape", "x0:3,4,uint8", "--quantize", "x0:0.5,128", "-o", cut)
    saved = caffe2_pb2.NetDef.FromString(cut.read_bytes())
    (marker,) = (arg for arg in saved.arg if arg.name == "nettransform.quantization.x0")
    assert marker.s == b"0,3f000000,128"
    marker.s = value.encode()
    cut.write_bytes(saved.SerializeToString())
    with pytest.raises(harness.CommandError) as refusal:
        harness.nettransform("inspect", cut)
    assert refusal.value.status == 1
    assert marker.name in refusal.value.message


@pytest.mark.parametrize("value", ["x0", "x0:1", "x0:0,1", "x0:nan,1", "x0:1,1.5", "x0:1,2147483648", ":1,1"])
def test_a_malformed_quantize_flag_is_bad_usage(value):
    with pytest.raises(harness.CommandError) as refusal:
        harness.nettransform("transform", "net.pb", "--quantize", value)
    assert refusal.value.status == 2


@pytest.mark.parametrize("way", ["whole", "cut apart", "saved cut"])
def test_conv_net(way, tmp_path):
    net = caffe2_int8.conv_net()
    model, init = net.save(tmp_path)
    flags = ["--max-batch", 8, "--shape", f"data:8,{','.join(map(str, caffe2_int8.IMAGE_SHAPE))}"]
    if way != "whole":
        flags += ["--block", "2,4,8"] if way == "cut apart" else draw_blocklist(len(net.ops), 0.3, seed=1)
    cut = tmp_path / "cut.pb"
    report = harness.transform(model, "--init", init, *flags, "-o", cut)
    assert report["host_ops"] == [] if way == "whole" else len(report["partitions"]) >= SEVERAL
    if way == "saved cut":
        types = [op.type for op in caffe2_pb2.NetDef.FromString(cut.read_bytes()).op]
        assert types.count("Onnxifi") == len(report["partitions"])
        model, flags = cut, []
    for batch in (1, 8):
        images = caffe2_int8.draw_images(batch)
        probabilities, logits = net.run(images)
        assert logits.levels.std() > 10
        actual = harness.run(model, images, "--init", init, *flags)
        assert_within_a_step(actual[1], logits)
        # A step of a logit moves a probability p by about p(1 - p) times the logits' scale.
        assert np.abs(actual[0] - probabilities).max() <= logits.scale / 2 + 1 / 256
