"""ONNX models and tensor files, loaded and saved, as judged by onnx and NumPy."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper, numpy_helper

import harness
import resave
from cuts import Case
from models import onnx_runtime
from saved_onnx import check_saved_cut

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
UNKNOWN_FIELDS = b"\xf8\x7f\x05\xfa\x7f\x03a\0b"  # field 2047, as a number and as bytes


def write(model, folder, name="model.onnx"):
    (folder / name).write_bytes(model.SerializeToString())
    return folder / name


def read(path):
    return onnx.ModelProto.FromString(path.read_bytes())


def shipped_models(group):
    paths = sorted((DATA / group).rglob("*.onnx"))
    assert paths
    return paths


@pytest.mark.parametrize("group", ["node", "simple", "pytorch-converted", "pytorch-operator", "light"])
def test_shipped_models_lose_nothing(group, tmp_path):
    for path in shipped_models(group):
        saved, _ = resave.net(path, tmp_path)
        assert read(saved).SerializeToString() == read(path).SerializeToString(), path


def fill_every_field(message, depth):
    """Sets all that onnx's descriptors list, so a field that we number or type wrongly shows."""
    for field in message.DESCRIPTOR.fields:
        if field.name in ("data_location", "ref_attr_name"):
            continue
        if field.message_type is None:
            text = field.name.encode()
            value = {field.TYPE_STRING: field.name, field.TYPE_BYTES: text}.get(field.type, 1)
            if field.is_repeated:
                getattr(message, field.name).append(value)
            else:
                setattr(message, field.name, value)
        elif depth > 0:
            member = getattr(message, field.name)
            fill_every_field(member.add() if field.is_repeated else member, depth - 1)
    if isinstance(message, TensorProto):
        message.data_type = TensorProto.STRING
    if isinstance(message, onnx.SparseTensorProto):
        message.values.MergeFrom(TensorProto(name="sparse", data_type=TensorProto.STRING))
    message.MergeFromString(UNKNOWN_FIELDS)


def test_every_field_and_unknown_fields_survive(tmp_path):
    model = onnx.ModelProto()
    fill_every_field(model, depth=6)
    model.doc_string = "a NUL \0 and more"
    model.graph.node[0].name = ""  # present, though empty
    saved, _ = resave.net(write(model, tmp_path), tmp_path)
    assert saved.read_bytes() == model.SerializeToString()


FIXED_SIZE_TYPES = sorted(set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING})


@pytest.mark.parametrize("count", [0, 3, 3001])
@pytest.mark.parametrize("data_type", FIXED_SIZE_TYPES)
def test_typed_data_is_decoded_and_keeps_its_encoding(data_type, count, tmp_path):
    numbers = np.random.default_rng(0).integers(1, 100, count)
    values = numbers.astype(helper.tensor_dtype_to_np_dtype(data_type))
    typed = helper.make_tensor("w", data_type, [count], values)
    assert not typed.HasField("raw_data")
    decoded = onnx.load_tensor(resave.tensor(write(typed, tmp_path, "typed.pb"), tmp_path / "raw.pb"))
    assert decoded == numpy_helper.from_array(numpy_helper.to_array(typed))

    model = helper.make_model(helper.make_graph([], "g", [], [], [typed]))
    saved, _ = resave.net(write(model, tmp_path), tmp_path)
    assert read(saved) == model


NUMPY_TYPES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


@pytest.mark.parametrize("code", NUMPY_TYPES)
def test_npy_files_of_every_layout(code, tmp_path):
    rng = np.random.default_rng(0)
    layouts = [("<", "C", (1, 0)), (">", "C", (2, 0)), ("<", "F", (3, 0)), (">", "F", (1, 0))]
    for shape in [(), (5,), (2, 0, 3), (2, 3, 4), (1,) * 16]:
        values = np.asarray(rng.integers(0, 3, shape) * (1 + 2j if "c" in code else 41)).astype(code)
        for byte_order, order, version in layouts:
            with (tmp_path / "in.npy").open("wb") as file:
                np.lib.format.write_array(file, values.astype(byte_order + code, order=order), version)
            message = resave.tensor(tmp_path / "in.npy", tmp_path / "out.pb")
            np.testing.assert_array_equal(
                numpy_helper.to_array(onnx.load_tensor(message)), values, strict=True
            )
        np.testing.assert_array_equal(
            np.load(resave.tensor(message, tmp_path / "out.npy")), values, strict=True
        )


@pytest.mark.parametrize(
    ("dtype", "words"),
    [(object, "Python objects"), ("U3", "strings"), ("S3", "strings"), ("i4,f4", "structured")],
)
def test_npy_files_without_plain_numbers_are_refused(dtype, words, tmp_path):
    np.save(tmp_path / "in.npy", np.zeros(2, dtype))
    with pytest.raises(harness.CommandError, match=words):
        resave.tensor(tmp_path / "in.npy", tmp_path / "out.npy")


def can_be_built(model):
    """The API has no nested graphs, sequences or string tensors."""
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    return (
        all(value.type.tensor_type.elem_type in FIXED_SIZE_TYPES for value in [*graph.input, *graph.output])
        and all(tensor.data_type != TensorProto.STRING for tensor in graph.initializer)
        and not any(attribute.HasField("g") or attribute.HasField("tp") for attribute in attributes)
    )


def attributes_of(model):
    """A tensor is its values, however they were encoded."""
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                attribute.t.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(attribute.t)))
    return [node.attribute for node in model.graph.node]


@pytest.mark.parametrize("group", ["node", "pytorch-converted", "light"])
def test_nets_built_op_by_op_are_valid(group, tmp_path):
    paths = [path for path in shipped_models(group)[::3] if can_be_built(read(path))]
    assert paths
    for path in paths:
        built, original = read(resave.net(path, tmp_path, rebuild=True)[0]), read(path)
        onnx.checker.check_model(built)
        assert attributes_of(built) == attributes_of(original)
        weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in original.graph.initializer}
        for tensor in built.graph.initializer:
            np.testing.assert_array_equal(numpy_helper.to_array(tensor), weights[tensor.name], strict=True)


WITH_FUNCTION_AND_BRANCH = """
    <ir_version: 8, opset_import: ["": 17, "mine": 1], metadata_props: ["author": "someone"]>
    g (float[n, 2] x, bool c) => (float[n, 2] y, float[n, 2] z)
    <float[2] w = {1.5, -2.0}, float[n, 2] a> {
        a = Mul(x, w)
        b = mine.Twice(a)
        d = Add(b, w)
        e = If(c) <
            then_branch = t () => (float[n, 2] p) { p = Add(a, w) },
            else_branch = f () => (float[n, 2] q) { q = Neg(d) }>
        y = Tanh(e)
        z = Relu(d)
    }
    <domain: "mine", opset_import: ["": 17]>
    Twice (v) => (r) { r = Add(v, v) }
"""


def test_a_replaced_weight_is_saved(tmp_path):
    model = onnx.parser.parse_model(WITH_FUNCTION_AND_BRANCH)
    weight = np.float32([3, 4])
    saved, _ = resave.net(write(model, tmp_path), tmp_path, weights={"w": weight})
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(weight, "w"))
    assert read(saved) == model


def check_stable(path, folder, *flags):
    """A saved cut loses nothing when it is saved again, and cutting it again changes no byte."""
    cut, again = folder / "cut.onnx", folder / "again.onnx"
    harness.transform(path, *flags, "-o", cut)
    assert resave.net(cut, folder)[0].read_bytes() == cut.read_bytes()
    harness.transform(cut, *flags, "-o", again)
    assert again.read_bytes() == cut.read_bytes()
    return cut


def test_a_cut_keeps_functions_and_captured_values(tmp_path):
    path = write(onnx.parser.parse_model(WITH_FUNCTION_AND_BRANCH), tmp_path)
    cut = check_stable(path, tmp_path, "--shape", "x:n,2", "--bound", "n=4")
    model = read(cut)
    onnx.checker.check_model(model, full_check=True)
    assert model.functions[0] == read(path).functions[0]
    assert any(node.domain == "nettransform" for node in model.graph.node)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert (
        metadata.items()
        >= {
            "author": "someone",
            "nettransform.format_version": "1",
            "nettransform.symbol.0.x": "n",
            "nettransform.bound.n": "4",
        }.items()
    )
    for condition in (True, False):
        inputs = {"x": np.float32([[1, 2], [-3, 0.25]]), "c": np.array(condition)}
        harness.assert_all_close(onnx_runtime.run(cut, inputs), onnx_runtime.run(path, inputs))


CHAIN = """
    <ir_version: 3, opset_import: ["": 9]>
    g (float[2, 2] x, float[2] w) => (float[2, 2] y) <float[2] w = {1.5, -2.0}> {
        a = Mul(x, w)
        unread = Neg(a)
        b = Tanh(a)
        y = Add(b, w)
    }
"""


@pytest.mark.parametrize("blocked", ["2", "0,2,3", "0-3"])
def test_a_cut_of_an_old_model_runs(blocked, tmp_path):
    path = write(onnx.parser.parse_model(CHAIN), tmp_path)
    inputs = {"x": np.float32([[1, 2], [-3, 0.25]])}
    check_saved_cut(path, [Case(inputs, onnx_runtime.run(path, inputs))], "--block", blocked)
    check_stable(path, tmp_path, "--block", blocked)


@pytest.mark.parametrize("flags", [["--block", "3,20-22"], ["--option", "merge_fp32_inputs_into_fp16=1"]])
def test_a_light_model_is_stable(flags, tmp_path):
    cut = check_stable(DATA / "light" / "light_squeezenet.onnx", tmp_path, *flags)
    onnx.checker.check_model(cut, full_check=True)


def test_cutting_again_leaves_nothing_stale(tmp_path):
    path = write(onnx.parser.parse_model(CHAIN), tmp_path)
    cut, recut, direct = (tmp_path / name for name in ("cut", "recut", "direct"))
    assert len(harness.transform(path, "--block", "2", "-o", cut)["partitions"]) == 2
    harness.transform(cut, "--block", "0-3", "-o", recut)
    model = read(recut)
    assert not model.functions
    assert [opset.domain for opset in model.opset_import] == [""]
    harness.transform(path, "--block", "0-3", "-o", direct)
    assert sorted(map(str, model.graph.node)) == sorted(map(str, read(direct).graph.node))
