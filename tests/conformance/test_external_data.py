"""ONNX external data and sparse tensors, as judged by onnx and ONNX Runtime."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import harness
import resave
from models import onnx_runtime

N = 300
INPUTS = {"x": np.linspace(-1, 1, N, dtype=np.float32)}
WEIGHT = np.arange(N, dtype=np.float32)


def value(name, shape=(N,)):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def model_of(nodes, weights=(), functions=(), sparse=(), shape=(N,)):
    graph = helper.make_graph(
        nodes, "g", [value("x")], [value("y", shape)], weights, sparse_initializer=sparse
    )
    opsets = [helper.make_opsetid("", 21)] + [helper.make_opsetid(f.domain, 1) for f in functions]
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10)


def write(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def external(name, dims=(N,), data_type=TensorProto.FLOAT, **entries):
    tensor = TensorProto(name=name, dims=dims, data_type=data_type, data_location=TensorProto.EXTERNAL)
    for key, text in entries.items():
        tensor.external_data.add(key=key, value=str(text))
    return tensor


def adding(weight):
    return model_of([helper.make_node("Add", ["x", "w"], ["y"])], [weight])


def refusal(*arguments):
    with pytest.raises(harness.CommandError) as raised:
        harness.nettransform(*arguments)
    assert raised.value.status == 1
    return raised.value.message


def everywhere():
    """Has a tensor as an initializer, an attribute, a nested graph's initializer and in a function."""

    def tensor(name, factor):
        return numpy_helper.from_array(WEIGHT * factor, name)

    def branch(name):
        add = helper.make_node("Add", ["b", name], [f"{name}_out"])
        return helper.make_graph([add], name, [], [value(f"{name}_out")], [tensor(name, len(name))])

    body = [
        helper.make_node("Constant", [], ["k"], value=tensor("k", 7)),
        helper.make_node("Add", ["p", "k"], ["q"]),
    ]
    function = helper.make_function("local", "Shift", ["p"], ["q"], body, [helper.make_opsetid("", 21)])
    nodes = [
        helper.make_node("Mul", ["x", "w"], ["a"]),
        helper.make_node("Constant", [], ["c"], value=tensor("c", -2)),
        helper.make_node("Add", ["a", "c"], ["b"]),
        helper.make_node("If", ["flag"], ["d"], then_branch=branch("yes"), else_branch=branch("no")),
        helper.make_node("Shift", ["d"], ["y"], domain="local"),
    ]
    return model_of(nodes, [tensor("w", 1), numpy_helper.from_array(np.array(True), "flag")], [function])


def save_external(model, path, location="weights.bin", **options):
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=location, convert_attribute=True, **options)
    return path


def check_answers(path, expected):
    onnx.checker.check_model(path)
    harness.assert_all_close(harness.run(path, INPUTS), expected)
    harness.assert_all_close(onnx_runtime.run(onnx.load(path).SerializeToString(), INPUTS), expected)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(scope="module")
def expected():
    return onnx_runtime.run(everywhere().SerializeToString(), INPUTS)


@pytest.mark.parametrize("mmap", [0, 1])
@pytest.mark.parametrize("one_file", [False, True])
def test_tensors_anywhere_may_be_external(mmap, one_file, expected, tmp_path):
    path = save_external(
        everywhere(), tmp_path / "m.onnx", all_tensors_to_one_file=one_file, size_threshold=0
    )
    assert path.stat().st_size < WEIGHT.nbytes
    harness.assert_all_close(harness.run(path, INPUTS, "--option", f"mmap={mmap}"), expected)


def test_a_model_saved_beside_its_data_is_unchanged(tmp_path):
    path = save_external(everywhere(), tmp_path / "m.onnx", size_threshold=0)
    saved, _ = resave.net(path, tmp_path)
    assert saved.read_bytes() == path.read_bytes()


def test_a_cut_beside_the_original_shares_its_data(expected, tmp_path):
    path = save_external(everywhere(), tmp_path / "m.onnx")
    harness.transform(path, "-o", tmp_path / "cut.onnx")
    assert names_in(tmp_path) == ["cut.onnx", "m.onnx", "weights.bin"]
    check_answers(tmp_path / "cut.onnx", expected)


@pytest.mark.parametrize(("choice", "files"), [("auto", ["cut.onnx.data"]), ("never", [])])
def test_a_cut_in_another_folder_stands_alone(choice, files, expected, tmp_path):
    path = save_external(everywhere(), tmp_path / "old" / "m.onnx", size_threshold=0)
    data = path.with_name("weights.bin")
    (tmp_path / "weights.bin").write_bytes(bytes(data.stat().st_size))  # the same name, but another file
    harness.transform(path, "-o", tmp_path / "cut.onnx", "--option", f"external_data={choice}")
    data.unlink()
    assert names_in(tmp_path) == ["cut.onnx", *files, "old", "weights.bin"]
    check_answers(tmp_path / "cut.onnx", expected)


@pytest.mark.parametrize("flag", ["-o", "--export-onnx"])
def test_the_option_moves_weights_out(flag, tmp_path):
    weight = helper.make_tensor("w", TensorProto.FLOAT, [N], WEIGHT.tolist())  # not raw data
    path, saved = write(adding(weight), tmp_path / "m.onnx"), tmp_path / "out.onnx"
    for _ in range(2):
        harness.transform(path, flag, saved, "--option", "external_data=always")
        assert names_in(tmp_path) == ["m.onnx", "out.onnx", "out.onnx.data"]
    assert saved.stat().st_size < WEIGHT.nbytes
    harness.assert_all_close(onnx_runtime.run(saved, INPUTS), [INPUTS["x"] + WEIGHT])


def test_a_data_file_in_use_is_not_replaced(tmp_path):
    path = save_external(adding(numpy_helper.from_array(WEIGHT, "w")), tmp_path / "m.onnx", "m.onnx.data")
    harness.transform(path, "-o", tmp_path / "cut.onnx")
    before = (tmp_path / "m.onnx.data").stat()
    harness.transform(tmp_path / "cut.onnx", "--export-onnx", path, "--option", "external_data=always")
    assert "is a data file" in refusal("transform", tmp_path / "cut.onnx", "-o", tmp_path / "m.onnx.data")
    assert (tmp_path / "m.onnx.data").stat().st_ino == before.st_ino
    assert names_in(tmp_path) == ["cut.onnx", "m.onnx", "m.onnx.1.data", "m.onnx.data"]
    for saved in (path, tmp_path / "cut.onnx"):
        check_answers(saved, [INPUTS["x"] + WEIGHT])


@pytest.mark.parametrize("offset", [1, 2, 4099])
@pytest.mark.parametrize("length", [{}, {"length": 0}, {"length": WEIGHT.nbytes}])
def test_any_offset_and_no_length(offset, length, tmp_path):
    path = write(adding(external("w", location="./a..b/w.bin", offset=offset, **length)), tmp_path / "m.onnx")
    (tmp_path / "a..b").mkdir()
    (tmp_path / "a..b" / "w.bin").write_bytes(b"\xff" * offset + WEIGHT.tobytes() + b"more")
    harness.assert_all_close(harness.run(path, INPUTS), [INPUTS["x"] + WEIGHT])


def peak_bytes(*arguments):
    """What the command holds at most, by the kernel's count. It starts as large as this process."""
    process = subprocess.Popen([harness.program("NETTRANSFORM"), *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return usage.ru_maxrss * 1024


def test_a_huge_file_is_mapped_and_a_short_one_names_the_tensor(tmp_path):
    rows, offset = 1_000_000, 2**32 + 4096
    nodes = [
        helper.make_node("Gather", ["table", "row"], ["a"]),
        helper.make_node("Add", ["x", "w"], ["b"]),
        helper.make_node("Add", ["a", "b"], ["y"]),
    ]
    weights = [
        external("table", (3 * rows, N), location="w.bin"),
        external("w", location="w.bin", offset=offset),
        numpy_helper.from_array(np.array(2 * rows), "row"),
    ]
    path = write(model_of(nodes, weights), tmp_path / "m.onnx")
    with (tmp_path / "w.bin").open("wb") as data:
        data.truncate(5 * 10**9)
        for position in (2 * rows * WEIGHT.nbytes, offset):
            data.seek(position)
            data.write(WEIGHT.tobytes())
    harness.assert_all_close(harness.run(path, INPUTS), [INPUTS["x"] + 2 * WEIGHT])
    assert harness.nettransform_json("inspect", path)["weight_bytes"] == (3 * rows + 1) * WEIGHT.nbytes + 8
    assert peak_bytes("run", path, *harness.write_inputs(tmp_path, INPUTS)) < 2 * 10**9

    os.truncate(tmp_path / "w.bin", offset + 100)
    assert "tensor 'w': data file 'w.bin' has 4294971492 bytes, too few" in refusal("inspect", path)
    (tmp_path / "w.bin").unlink()


def test_an_external_shape_is_read_and_large_weights_are_not(tmp_path):
    columns = 25_000_000
    nodes = [
        helper.make_node("Reshape", ["x", "shape"], ["rows"]),
        helper.make_node("Transpose", ["w"], ["t"]),
        helper.make_node("MatMul", ["rows", "t"], ["y"]),
    ]
    # Using `w` would copy it, as it is misaligned.
    weights = [
        external("shape", (2,), TensorProto.INT64, location="w.bin"),
        external("w", (columns, 30), location="w.bin", offset=17),
    ]
    path = write(model_of(nodes, weights, shape=None), tmp_path / "m.onnx")
    (tmp_path / "w.bin").write_bytes(np.array([-1, 30], np.int64).tobytes())
    os.truncate(tmp_path / "w.bin", 17 + columns * 30 * 4)
    assert peak_bytes("inspect", path) < 2 * 10**9
    debug = tmp_path / "debug"
    assert peak_bytes("transform", path, "--option", f"debug_dir={debug}") < 2 * 10**9
    graph = onnx.load(max(debug.glob("*bound*")), format="textproto").graph
    shapes = {
        v.name: [d.dim_value for d in v.type.tensor_type.shape.dim]
        for v in [*graph.output, *graph.value_info]
    }
    assert (shapes["rows"], shapes["y"]) == ([10, 30], [10, columns])
    (tmp_path / "w.bin").unlink()


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "{outside}/w.bin"}, "absolute"),
        ({"location": "../model_other/w.bin"}, "'..'"),
        ({"location": "sub/../../model_other/w.bin"}, "'..'"),
        ({"location": "file_link"}, "a link takes the path out"),
        ({"location": "folder_link/w.bin"}, "a link takes the path out"),
        ({"location": "absent.bin"}, "No such file"),
        ({"location": "sub"}, "not a regular file"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "empty"}, "has 0 bytes"),
        ({"location": "w.bin\0x"}, "no valid location"),
        ({"offset": 0}, "no valid location"),
        ({"location": "w.bin", "offset": 4}, "too few"),
        ({"location": "w.bin", "offset": 2**63 - 1}, "too few"),
        ({"location": "w.bin", "offset": 2**64}, "not a count"),
        ({"location": "w.bin", "offset": -4}, "not a count"),
        ({"location": "w.bin", "offset": ""}, "not a count"),
        ({"location": "w.bin", "length": 8}, "takes 1200 bytes"),
    ],
)
def test_bad_external_data_is_refused(entries, cause, tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "model_other"
    (folder / "sub").mkdir(parents=True)
    outside.mkdir()
    for place in (folder, outside):
        (place / "w.bin").write_bytes(WEIGHT.tobytes())
    (folder / "file_link").symlink_to(outside / "w.bin")
    (folder / "folder_link").symlink_to(outside)
    (folder / "empty").touch()
    os.mkfifo(folder / "pipe")
    weight = external("w", **{key: str(text).format(outside=outside) for key, text in entries.items()})
    message = refusal("inspect", write(adding(weight), folder / "m.onnx"))
    assert "tensor 'w'" in message
    assert cause in message


def test_a_hub_cache_of_links(tmp_path):
    write(adding(external("w", location="model.onnx_data")), tmp_path / "blobs" / "1f")
    for place in (tmp_path / "blobs" / "2e", tmp_path / "other"):
        place.write_bytes(WEIGHT.tobytes())
    snapshot = tmp_path / "snapshots" / "main" / "onnx"
    snapshot.mkdir(parents=True)
    path, data = snapshot / "model.onnx", snapshot / "model.onnx_data"
    path.symlink_to("../../../blobs/1f")
    data.symlink_to("../../../blobs/2e")
    harness.assert_all_close(harness.run(path, INPUTS), [INPUTS["x"] + WEIGHT])
    harness.transform(path, "-o", snapshot / "cut.onnx")  # which is no link, so it may not follow the data's
    check_answers(snapshot / "cut.onnx", [INPUTS["x"] + WEIGHT])

    data.unlink()
    data.symlink_to("../../../other")
    assert "a link takes the path out" in refusal("inspect", path)


def sparse_tensor(indices, dims, values=(1.5, -2.0, 3.0)):
    return helper.make_sparse_tensor(
        numpy_helper.from_array(np.array(values, np.float32), "w"),
        numpy_helper.from_array(np.array(indices)),
        dims,
    )


def adding_sparse(sparse, is_constant=False):
    add = helper.make_node("Add", ["x", "w"], ["y"])
    if is_constant:
        return model_of(
            [helper.make_node("Constant", [], ["w"], sparse_value=sparse), add], shape=sparse.dims
        )
    return model_of([add], sparse=[sparse], shape=sparse.dims)


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("indices", "rows"), [([0, 7, 599], 2), ([[0, 1], [1, 0], [1, 299]], 2), ([5, 150_000, 299_999], 1000)]
)
def test_sparse_tensors(indices, rows, is_constant, tmp_path):
    path = write(adding_sparse(sparse_tensor(indices, [rows, N]), is_constant), tmp_path / "m.onnx")
    wanted = onnx_runtime.run(path, INPUTS)
    harness.assert_all_close(harness.run(path, INPUTS), wanted)
    assert resave.net(path, tmp_path)[0].read_bytes() == path.read_bytes()
    harness.assert_all_close(onnx_runtime.run(resave.net(path, tmp_path, rebuild=True)[0], INPUTS), wanted)
    harness.transform(path, "-o", tmp_path / "cut.onnx")
    harness.assert_all_close(onnx_runtime.run(tmp_path / "cut.onnx", INPUTS), wanted)


@pytest.mark.parametrize(
    ("indices", "dims", "cause"),
    [
        ([0, 1, 600], [2, N], "index 600 is outside"),
        (np.array([-1, 0, 1], np.int8), [2, N], "index -1 is outside"),
        ([[0, 0], [0, 1], [0, N]], [2, N], "index 300 is outside"),
        ([0, 1], [2, N], "3 values"),
        ([[0], [1], [2]], [2, N], "2 axes"),
        ([0.0, 1.0, 2.0], [2, N], "not int64"),
        ([0, 1, 2], [2**62, N], "sparse tensor 'w'"),
        ([0, 1, 2], [2**30, N], "too large"),
    ],
)
def test_bad_sparse_tensors_are_refused(indices, dims, cause, tmp_path):
    assert cause in refusal(
        "inspect", write(adding_sparse(sparse_tensor(indices, dims)), tmp_path / "m.onnx")
    )
