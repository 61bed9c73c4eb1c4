"""The server against NVIDIA's client and Prometheus's parser, and under a minute of load."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import harness
import served
from cuts import Case
from models import minilm, onnx_runtime

TYPES = {"bool": "bool", "int8": "int8", "uint16": "uint16", "int64": "int64", "uint64": "uint64"}
TYPES |= {"float16": "float16", "float": "float32", "double": "float64", "string": "object"}

RANKER = """
g (float[batch, 8] dense, int64[batch, 3] ids) => (float[batch, 4] scores) {
    rows = Gather(table, ids)
    one = Constant<value = int64[1] {1}>()
    pooled = ReduceSum<keepdims = 0>(rows, one)
    mixed = Add(dense, pooled)
    product = MatMul(mixed, matrix)
    scores = Softmax(product)
}"""


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "minilm.onnx").symlink_to(minilm.download())
    for name in TYPES:
        onnx.save(parse(f"g ({name}[n] x) => ({name}[n] y) {{ y = Identity(x) }}"), folder / f"{name}.onnx")
    ranker, rng = parse(RANKER), np.random.default_rng(0)
    for name, shape in ("table", (1000, 8)), ("matrix", (8, 4)):
        ranker.graph.initializer.append(
            onnx.numpy_helper.from_array(rng.standard_normal(shape, np.float32), name)
        )
    onnx.save(ranker, folder / "ranker.onnx")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with served.serve(folder, "--batch-wait", 2000) as running:
        yield running


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.address) as made:
        yield made


def infer(client, model, inputs, output, *, binary, **settings):
    given = [
        triton.InferInput(name, value.shape, np_to_triton_dtype(value.dtype))
        for name, value in inputs.items()
    ]
    for each, value in zip(given, inputs.values()):
        each.set_data_from_numpy(value, binary_data=binary)
    wanted = [triton.InferRequestedOutput(output, binary_data=binary)]
    return client.infer(model, given, outputs=wanted, **settings).as_numpy(output)


def test_health_metadata_and_the_repository(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["name"] == "nettransform"
    assert client.get_model_metadata("minilm", "1")["outputs"][0]["shape"] == [-1, -1, 384]
    client.unload_model("ranker")
    assert not client.is_model_ready("ranker")
    client.load_model("ranker")
    assert client.is_model_ready("ranker")
    assert {model["state"] for model in client.get_model_repository_index()} == {"READY"}


@pytest.mark.parametrize("binary", [False, True])
def test_a_transformer_in_batches(server, folder, binary):
    all_inputs = [minilm.draw_inputs(batch, sequence) for batch in (1, 2, 3) for sequence in (5, 9)] * 3
    session = onnx_runtime.open_session(folder / "minilm.onnx")

    def ask(inputs):
        with triton.InferenceServerClient(server.address) as client:
            assert client.get_model_metadata("minilm")["parameters"] == {"batch_rows": 64}
            return infer(client, "minilm", inputs, "last_hidden_state", binary=binary, timeout=60_000_000)

    with ThreadPoolExecutor(len(all_inputs)) as pool:
        for inputs, answer in zip(all_inputs, pool.map(ask, all_inputs)):
            harness.assert_close(answer, session.run(None, inputs)[0])


@pytest.mark.parametrize(
    ("name", "binary"),
    [(name, binary) for name in TYPES for binary in (False, True) if binary or name != "float16"],
)
def test_each_type_comes_back_as_it_went(client, name, binary):
    dtype = np.dtype(TYPES[name])
    if dtype.kind == "O":
        x = np.array([b"", 'é "\n'.encode(), b"a\0b"], object)
    elif dtype.kind in "iu":
        x = np.array(
            [np.iinfo(dtype).min, 1, min(np.iinfo(dtype).max, 2**64 if binary else 2**63 - 1)], dtype
        )
    else:
        x = np.array([0, 1 / 3, -1e-7], np.float64).astype(dtype)
    y = infer(client, name, {"x": x}, "y", binary=binary)
    assert y.dtype == x.dtype
    assert [item.encode() if isinstance(item, str) else item for item in y.tolist()] == x.tolist()


def test_errors_reach_the_client(client):
    with pytest.raises(InferenceServerException, match="is FP64, but must be FP32") as caught:
        infer(client, "float", {"x": np.zeros(1)}, "y", binary=True)
    assert caught.value.status() == "400"


def test_prometheus_reads_the_metrics(server, client):
    infer(client, "double", {"x": np.zeros(1)}, "y", binary=True)
    families = {family.name: family for family in text_string_to_metric_families(server.metrics())}
    assert families["nettransform_request_seconds"].type == "histogram"
    counts = {json.dumps(sample.labels): sample.value for sample in families["nettransform_requests"].samples}
    assert counts['{"model": "double", "code": "200"}'] >= 1


def test_64_connections_for_a_minute(folder, tmp_path):
    rng = np.random.default_rng(1)
    session = onnx_runtime.open_session(folder / "ranker.onnx")
    all_inputs = [
        {"dense": rng.standard_normal((rows, 8), np.float32), "ids": rng.integers(0, 1000, (rows, 3))}
        for rows in rng.integers(1, 5, 500)
    ]
    cases = [Case(inputs, session.run(None, inputs)) for inputs in all_inputs]
    path = served.write_cases(tmp_path / "cases", "ranker", cases, with_ids=True)
    misplaced = [Case(case.inputs, [case.expected[0][::-1, ::-1]]) for case in cases]

    with served.serve(folder / "ranker.onnx") as server:
        assert (
            server.load(served.write_cases(tmp_path / "misplaced", "ranker", misplaced), 64, 1)["right"] == 0
        )
        server.load(path, 64, 4)  # by then there is a plan for each size of batch
        before = server.metric("process_resident_memory_bytes")
        result = server.load(path, 64, 60)
        growth = server.metric("process_resident_memory_bytes") - before
        print(f"{result}; memory grew from {before:.0f} by {growth:.0f}")
        assert (result["wrong"], result["errors"]) == (0, 0)
        assert result["right"] > server.metric("nettransform_runs_total")
        assert growth < min(4 << 20, 16 * result["right"])  # under the smallest block that each could leak
