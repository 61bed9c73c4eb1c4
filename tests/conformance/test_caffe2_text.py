"""Caffe2 nets as protobuf text, and as Caffe2's own tools leave them."""

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace
from caffe2.python.predictor import mobile_exporter
from google.protobuf import text_format

import harness
import protobuf_text
import resave
from cuts import Case, check_one_predictor
from models import caffe2_nets
from real_transform import DimType, bound_shapes, caffe2_transform

BATCH = 8
SEQ = caffe2_nets.MAX_IDS_PER_SAMPLE
LIMITS = {"max_batch_size": BATCH, "max_seq_size": SEQ}
DENSE_HINT = {"dense": [BATCH, caffe2_nets.DENSE_FEATURES]}
RELU = 'op { type: "Relu" input: "x" output: "y" }\n'


@pytest.mark.parametrize("choice", [0, 1])
def test_every_field_has_its_real_name(choice, tmp_path):
    net = caffe2_pb2.NetDef()
    protobuf_text.fill_every_field(net, choice, ("caffe2.Argument.n", "caffe2.Argument.nets"))
    net.arg.add(n={"name": "inner"}, nets=[{}], floats=protobuf_text.draw_floats("float32"))
    net.arg.add(tensors=[{"data_type": number} for number in caffe2_pb2.TensorProto.DataType.values()])
    protobuf_text.check_both_ways(net, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "# first\r\nname: 'a#b' # second\r\n\ttype:\"x\"#",
        r"""name: 'it' "'s" '\'\"\\' arg { s: '\a\b\f\n\r\t\v\0\12\377\x7\xfF1' }""",
        "name: 'é€'",
        "arg: < ints: [1, -2, 0x1F, -0Xa, 017, 0]; ints: 5, ints: [] > arg: [{ i: 1 }, < i: 2 >];",
        "arg { floats: [1.5f, 2f, .5, 5., -0.0, 1e3, 1E-3, 2.5e+2f, 7, 1e-50, 1e39] }",
        "arg { floats: [inf, -inf, Infinity, -INFINITY, inff, nan, NaN] }",
        "arg { tensors { data_type: INT64 } tensors { data_type: 12 } t: {} }",
        "op: [{ type: 'A' is_gradient_op: t }] op { type: 'B' is_gradient_op: False }",
    ],
)
def test_typed_text_means_what_it_does_to_protobuf(text, tmp_path):
    expected = text_format.Parse(RELU + text, caffe2_pb2.NetDef())
    protobuf_text.check_reading("\ufeff" + RELU + text, expected, tmp_path)


@pytest.fixture(scope="module")
def dlrm():
    return caffe2_nets.dlrm()


def cases_of(net, batches):
    all_inputs = map(caffe2_nets.draw_dlrm_inputs, batches)
    return [Case(inputs, net.run(inputs)) for inputs in all_inputs]


def test_a_net_and_its_init_net_run_from_text(dlrm, tmp_path):
    path, init = dlrm.save(tmp_path)
    for file in path, init:
        file.write_text(str(caffe2_pb2.NetDef.FromString(file.read_bytes())))
    assert check_one_predictor(path, cases_of(dlrm, [3]), "--init", init, "--as-saved") == 0


def test_the_mobile_exporters_placeholders_are_inputs_and_are_saved_again(dlrm, tmp_path):
    (case,) = cases_of(dlrm, [3])
    init, net = mobile_exporter.Export(workspace, dlrm.proto(), list(dlrm.weights))
    del net.external_output[:]
    net.external_output.extend(dlrm.outputs)
    paths = tmp_path / "net.pb", tmp_path / "init.pb"
    for path, message in zip(paths, (net, init)):
        path.write_bytes(message.SerializeToString())
    check_one_predictor(paths[0], [case], "--init", paths[1])
    _, saved = resave.net(paths[0], tmp_path, paths[1])
    assert caffe2_pb2.NetDef.FromString(saved.read_bytes()) == init
    _, saved = resave.net(paths[0], tmp_path, paths[1], {"logit_b": np.ones(1, np.float32)})
    assert {op.output[0] for op in caffe2_pb2.NetDef.FromString(saved.read_bytes()).op} >= set(dlrm.inputs)


@pytest.mark.parametrize("serialize", [lambda m: m.SerializeToString(), lambda m: str(m).encode()])
def test_a_message_of_bound_shapes(dlrm, serialize, tmp_path):
    path, init = dlrm.save(tmp_path)
    ids = ([BATCH * 7], caffe2_pb2.TensorProto.INT32, [DimType.BATCH_OF_FEATURE_MAX])
    (tmp_path / "hints").write_bytes(serialize(bound_shapes({**DENSE_HINT, "ids_1": ids}, BATCH, SEQ)))
    flags = ["--init", init, "--shape-hints-file", tmp_path / "hints", "--max-batch", 2 * BATCH]
    assert harness.transform(path, *flags, "-o", tmp_path / "cut.pb")["host_ops"] == []
    cut = caffe2_pb2.NetDef.FromString((tmp_path / "cut.pb").read_bytes())
    theirs = caffe2_transform(
        dlrm.proto(),
        hints=bound_shapes({**DENSE_HINT, "ids_1": ids}, BATCH, SEQ),
        weights=dlrm.weights,
        max_batch_size=2 * BATCH,
        max_seq_size=SEQ,
    )
    assert records(cut, dlrm.inputs) == records(theirs, dlrm.inputs)


def records(net, names):
    (arg,) = [arg for arg in net.arg if arg.name == "shape_info"]
    found = {
        record.name: (record.data_type, list(record.dims), list(record.int32_data)) for record in arg.tensors
    }
    return [found[name] for name in names]


def save_real_cut(net, folder, hints, **options):
    """Caffe2 shuffles the inputs and outputs, so they are put back in order."""
    cut = caffe2_transform(net.proto(), hints=hints, weights=net.weights, **LIMITS, **options)
    order = [*net.inputs, *net.weights, *net.outputs]
    cut.external_input.sort(key=order.index)
    cut.external_output.sort(key=order.index)
    _, init = net.save(folder)
    return cut, folder / "cut.pb", ["--init", init]


@pytest.mark.parametrize(
    ("refuse", "keeps_outer_records"),
    [([], True), (["Relu"], True), (["SparseLengthsSum", "FC"], True), ([], False), (["Relu"], False)],
    ids=str,
)
def test_a_cut_that_caffe2_saved(dlrm, refuse, keeps_outer_records, tmp_path):
    cut, path, init = save_real_cut(dlrm, tmp_path, DENSE_HINT, refuse=refuse)
    if not keeps_outer_records:
        del cut.arg[:]
    path.write_bytes(cut.SerializeToString())
    cases = cases_of(dlrm, [3, BATCH, 1])
    assert check_one_predictor(path, cases, *init, "--as-saved") == [op.type for op in cut.op].count(
        "Onnxifi"
    )
    assert check_one_predictor(path, cases, *init) == 1
    larger = cases_of(dlrm, [2 * BATCH])
    with pytest.raises(harness.CommandError, match="dense"):
        check_one_predictor(path, larger, *init)
    assert check_one_predictor(path, larger, *init, "--option", f"max_batch_size={2 * BATCH}") == 1
    assert caffe2_pb2.NetDef.FromString(resave.net(path, tmp_path)[0].read_bytes()) == cut


def test_records_give_no_weight_a_hint_when_the_init_net_is_missing(dlrm, tmp_path):
    cut, path, _ = save_real_cut(dlrm, tmp_path, DENSE_HINT, refuse=["FC", "SparseLengthsSum", "BatchGather"])
    path.write_bytes(cut.SerializeToString())
    inputs = harness.nettransform_json("inspect", path)["inputs"]
    assert [port["name"] for port in inputs if port["type"]] == list(dlrm.inputs)


def test_a_cut_with_merged_inputs(tmp_path):
    net = caffe2_nets.Net([core.CreateOperator("Add", ["a", "b"], "y")], {}, ["a", "b"], ["y"])
    hints = {"a": [BATCH, 2], "b": [BATCH, 2]}
    cut, path, _ = save_real_cut(net, tmp_path, hints, merge_fp32_inputs_into_fp16=True)
    path.write_bytes(cut.SerializeToString())
    inputs = dict(zip("ab", np.arange(12, dtype=np.float32).reshape(2, 3, 2)))
    for flags in [], ["--as-saved"]:
        assert check_one_predictor(path, [Case(inputs, net.run(inputs))], *flags) == 1


@pytest.mark.parametrize("is_invented", [True, False])
def test_a_quantized_record_gives_its_scale_unless_caffe2_invented_it(is_invented, tmp_path):
    scales = {"Y_scale": 0.5, "Y_zero_point": 3}
    fills = [
        core.CreateOperator("Int8GivenTensorFill", [], "w", shape=[2, 3], values=bytes(6), Y_scale=0.25),
        core.CreateOperator("Int8GivenIntTensorFill", [], "b", shape=[2], values=[0, 0], Y_scale=0.25),
    ]
    init = caffe2_pb2.NetDef(op=fills)
    layer = core.CreateOperator("Int8FC", ["x", "w", "b"], "y", **scales)
    net = caffe2_pb2.NetDef(op=[layer], external_input=["x", "w", "b"], external_output=["y"])
    stale = core.CreateOperator(
        "Int8GivenTensorFill", [], "x", shape=[BATCH, 3], values=bytes(3 * BATCH), Y_scale=0.125
    )
    seen = caffe2_pb2.NetDef(op=fills if is_invented else [*fills, stale])
    (tmp_path / "cut.pb").write_bytes(
        caffe2_transform(net, seen, weight_names=["w", "b"], **LIMITS).SerializeToString()
    )
    (tmp_path / "init.pb").write_bytes(init.SerializeToString())
    flags = [tmp_path / "cut.pb", "--init", tmp_path / "init.pb"]
    (port,) = harness.nettransform_json("inspect", *flags)["inputs"]
    assert (port["type"], port["shape"]) == ("uint8", ["batch" if is_invented else BATCH, 3])
    harness.transform(*flags, "-o", tmp_path / "again.pb")
    again = caffe2_pb2.NetDef.FromString((tmp_path / "again.pb").read_bytes())
    found = [list(t.scales) for arg in again.arg for t in arg.qtensors if t.name == "x"]
    assert found == ([] if is_invented else [[0.125]])
