"""Our cuts agree with those of Caffe2's own transform, apart from what docs/caffe2.md lists."""

from dataclasses import dataclass

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core

import harness
from models import caffe2_int8, caffe2_nets
from models.caffe2_nets import Net
from real_transform import caffe2_transform

op = core.CreateOperator
BATCH, SEQ = 4, 6
SAME_SETTINGS = [
    "use_onnx",
    "backend_id",
    "model_id",
    "net_pos",
    "adjust_output_batch",
    "max_batch_size",
    "max_seq_size",
    "timeout",
    "use_onnxifi_batch_size",
]


def arguments(message):
    return {argument.name: argument for argument in message.arg}


def position(operator):
    return arguments(operator)["net_pos"].i


def record(shape):
    if isinstance(shape, caffe2_pb2.TensorProto):
        return shape.data_type, list(shape.dims), list(shape.int32_data)
    fixed = shape.axis, shape.is_multiparam, shape.scale, shape.bias, shape.precision, shape.is_signed
    return (
        shape.data_type,
        list(shape.dims),
        list(shape.data),
        np.float32(shape.scales).tolist(),
        list(shape.biases),
        fixed,
    )


@dataclass
class Cut:
    """The two transforms name values differently, so here a result is known by who writes it."""

    net: caffe2_pb2.NetDef

    def __post_init__(self):
        self.fused = [each for each in self.net.op if each.type == "Onnxifi"]
        self.bodies = [caffe2_pb2.NetDef.FromString(arguments(each)["onnx_model"].s) for each in self.fused]
        self.host = [each for each in self.net.op if each.type != "Onnxifi"]
        self.ops = {
            position(each): each for ops in (self.host, *(body.op for body in self.bodies)) for each in ops
        }
        self.writers = {name: (at, i) for at, each in self.ops.items() for i, name in enumerate(each.output)}

    def values(self, names):
        return {self.writers.get(name, name) for name in names}

    def partitions(self):
        return [sorted(map(position, body.op)) for body in self.bodies]

    def shapes(self, message, *names):
        found = [arguments(message)[name] for name in names]
        return {
            self.writers.get(s.name, s.name): record(s)
            for each in found
            for s in (*each.tensors, *each.qtensors)
        }


def both_cuts(net, folder, shapes, *flags, edit=lambda proto: None, **options):
    path, init = net.save(folder)
    proto = caffe2_pb2.NetDef.FromString(path.read_bytes())
    proto.arg.add(name="model_id", s=b"model")
    edit(proto)
    path.write_bytes(proto.SerializeToString())
    init_net = caffe2_pb2.NetDef.FromString(init.read_bytes())
    theirs = caffe2_transform(proto, init_net, shapes, max_batch_size=BATCH, max_seq_size=SEQ, **options)

    hints = [
        word for name, dims in shapes.items() for word in ("--shape", f"{name}:{','.join(map(str, dims))}")
    ]
    if options.get("refuse"):
        hints += ["--block-op", ",".join(options["refuse"])]
    harness.transform(
        path, "--init", init, "--max-batch", BATCH, "--max-seq", SEQ, *hints, *flags, "-o", folder / "cut"
    )
    return Cut(caffe2_pb2.NetDef.FromString((folder / "cut").read_bytes())), Cut(theirs)


def assert_same_shapes(ours, theirs):
    assert theirs
    assert {name: ours.get(name) for name in theirs} == theirs


def assert_same_partitions(ours, theirs):
    assert ours.partitions() == theirs.partitions()
    for a, b, a_body, b_body in zip(ours.fused, theirs.fused, ours.bodies, theirs.bodies):
        assert ours.values(a.input) == theirs.values(b.input)
        assert ours.values(a.output) == theirs.values(b.output)
        mine, given = arguments(a), arguments(b)
        assert [name for name in mine if name in given] == list(given)
        assert [mine[name] for name in SAME_SETTINGS] == [given[name] for name in SAME_SETTINGS]
        assert set(mine["initializers"].strings) == set(given["initializers"].strings)
        assert ours.values(a_body.external_input) == theirs.values(b_body.external_input)
        assert list(arguments(a_body)) == list(arguments(b_body))
        outputs, inputs = (
            ("output_shape_info", "output_qshape_info"),
            ("input_shape_info", "input_qshape_info"),
        )
        assert_same_shapes(ours.shapes(a, *outputs), theirs.shapes(b, *outputs))
        assert_same_shapes(ours.shapes(a_body, *inputs), theirs.shapes(b_body, *inputs))


def assert_agree(ours, theirs):
    assert_same_partitions(ours, theirs)
    names = "shape_info", "qshape_info"
    read = ours.values(name for each in ours.ops.values() for name in each.input) | ours.values(
        ours.net.external_output
    )
    known = {name: shape for name, shape in theirs.shapes(theirs.net, *names).items() if name in read}
    assert_same_shapes(ours.shapes(ours.net, *names), known)


@pytest.mark.parametrize("refuse", [(), ("Sigmoid",), ("BatchMatMul",), ("Relu", "SparseLengthsSum")])
def test_dlrm(refuse, tmp_path):
    """Neither gets a hint, so both invent every input."""
    assert_agree(*both_cuts(caffe2_nets.dlrm(), tmp_path, {}, refuse=refuse))


@pytest.mark.parametrize("refuse", [("MaxPool", "Sum")])
def test_resnet50(refuse, tmp_path):
    ours, theirs = both_cuts(caffe2_nets.resnet50(), tmp_path, {"data": [BATCH, 3, 224, 224]}, refuse=refuse)
    assert len(ours.partitions()) > 16
    assert_agree(ours, theirs)


@pytest.mark.parametrize("refuse", [(), ("Int8MaxPool",), ("Int8ConvRelu", "Int8FC")])
def test_int8_net(refuse, tmp_path):
    """Caffe2 has no shape rule for Int8Concat, Int8Flatten or Int8Softmax, so this net ends before them."""
    net = caffe2_int8.conv_net()
    fc = net.ops[-3]
    net.weights["fc_w"], net.weights["fc_b"] = caffe2_int8.draw_layer(
        np.random.default_rng(0), (10, 6 * 6 * 8), 0.04
    )
    fc.input[0] = "joined"
    net.ops = [*net.ops[:5], fc, op("Int8Dequantize", ["logits"], ["probabilities"])]
    net.weights = {name: value for name, value in net.weights.items() if not name.startswith("side")}
    assert_agree(*both_cuts(net, tmp_path, {"data": [BATCH, *caffe2_int8.IMAGE_SHAPE]}, refuse=refuse))


def test_we_offload_what_caffe2_has_no_shape_for(tmp_path):
    ours, theirs = both_cuts(caffe2_int8.conv_net(), tmp_path, {"data": [BATCH, *caffe2_int8.IMAGE_SHAPE]})
    assert ours.host == []
    assert {"Int8Concat", "Int8Flatten", "Int8Softmax"} <= {each.type for each in theirs.host}


def test_options_reach_the_op(tmp_path):
    flags = ["--option", "timeout=250", "--option", "adjust_batch=0"]
    assert_agree(*both_cuts(caffe2_nets.dlrm(), tmp_path, {}, *flags, timeout=250, adjust_batch=False))


def test_shapes_at_each_batch_are_those_that_caffe2_infers_there(tmp_path):
    net = caffe2_nets.dlrm()
    ours, _ = both_cuts(net, tmp_path, {}, refuse=["BatchMatMul"])
    for batch in range(1, BATCH):
        smaller = Cut(
            caffe2_transform(
                net.proto(),
                weights=net.weights,
                max_batch_size=batch,
                max_seq_size=SEQ,
                refuse=["BatchMatMul"],
            )
        )
        for a, b in zip(ours.fused, smaller.fused):
            assert arguments(a)["use_passed_output_shapes"].i == 1
            assert ours.shapes(a, f"output_shapes_bs_{batch}") == smaller.shapes(b, "output_shape_info")


def on_node(name, *arguments, **named):
    return op(*arguments, device_option=caffe2_pb2.DeviceOption(node_name=name), **named)


def test_the_fp16_merge_has_the_ops_of_caffe2(tmp_path):
    ops = [on_node("card", "Relu", ["b"], ["p"]), on_node("card", "Tanh", ["a"], ["q"])]
    shapes = {"a": [BATCH, 3], "b": [BATCH, 2]}
    flags = ["--option", "merge_fp32_inputs_into_fp16=1"]
    ours, theirs = both_cuts(
        Net(ops, {}, ["a", "b"], ["p", "q"]), tmp_path, shapes, *flags, merge_fp32_inputs_into_fp16=True
    )
    assert ours.partitions() == theirs.partitions()
    for at, given in theirs.ops.items():
        mine = ours.ops[at]
        assert (mine.type, mine.input, mine.output) == (given.type, given.input, given.output)
        assert mine.device_option.node_name == given.device_option.node_name
        assert {name: arguments(mine)[name] for name in arguments(given)} == arguments(given)


def test_the_fp16_merge_is_for_each_node_name(tmp_path):
    ops = [
        on_node("left", "Add", ["a", "b"], ["p"]),
        on_node("right", "Tanh", ["a"], ["q"]),
        op("Relu", ["b"], ["r"]),
    ]
    shapes = {"a": [BATCH, 3], "b": [BATCH, 3]}
    flags = ["--option", "merge_fp32_inputs_into_fp16=1"]
    cuts = both_cuts(
        Net(ops, {}, ["a", "b"], [*"pqr"]), tmp_path, shapes, *flags, merge_fp32_inputs_into_fp16=True
    )
    ours, theirs = (
        sorted((each.type, *each.input, "->", *each.output) for each in cut.ops.values()) for cut in cuts
    )
    assert ours == theirs


def test_a_partition_with_no_device_stays_on_the_host(tmp_path):
    def add_partitions(proto):
        proto.partition_info.add(name="cpu")
        proto.partition_info.add(name="card", device_id=[0])

    ops = [
        on_node("card", "Relu", ["x"], ["a"]),
        on_node("cpu", "Tanh", ["a"], ["b"]),
        op("Relu", ["b"], ["y"]),
    ]
    ours, theirs = both_cuts(Net(ops, {}, ["x"], ["y"]), tmp_path, {"x": [BATCH, 2]}, edit=add_partitions)
    assert ours.partitions() == [[0], [2]]
    assert_agree(ours, theirs)
    assert [body.partition_info for body in ours.bodies] == [body.partition_info for body in theirs.bodies]


@pytest.mark.parametrize("refuse", [(), ("SparseLengthsWeightedSum",)])
def test_a_gather_of_weights_stays_with_its_lookup(refuse, tmp_path):
    weights = {"table": np.ones((9, 2), np.float32), "scores": np.ones(9, np.float32)}
    ops = [
        op("LengthsRangeFill", ["lengths"], ["places"]),
        op("Gather", ["scores", "places"], ["weights"]),
        op("SparseLengthsWeightedSum", ["table", "weights", "ids", "lengths"], ["pooled"]),
        op("Relu", ["pooled"], ["y"]),
    ]
    net = Net(ops, weights, ["ids", "lengths"], ["y"])
    ours, theirs = both_cuts(net, tmp_path, {}, refuse=[*refuse, "LengthsRangeFill"])
    assert ours.partitions() == ([[3]] if refuse else [[1, 2, 3]])
    assert_agree(ours, theirs)
