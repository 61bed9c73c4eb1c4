"""The server's routes, the forms of a request, and its limits on one client."""

import contextlib
import json
import struct
import time
import urllib.parse

from command_case import CAFFE2, X, Y
from files import Op, Port, Tensor, onnx_model
from server_case import JSON_SIZE, ServerCase, as_input

INFER = "/v2/models/model/infer"


def changed(**members):
    return {"inputs": [{**as_input("x", X), **members}]}


def in_binary(size, **members):
    header = {"name": "x", "shape": [2, 3], "datatype": "FP32", "parameters": {"binary_data_size": size}}
    return {"inputs": [{**header, **members}]}


class Protocol(ServerCase):
    def post_binary(self, header, data):
        text = json.dumps(header).encode()
        return self.call("POST", INFER, text + data, {JSON_SIZE: str(len(text))})

    def serve_identity(self, dtype):
        port = [Port("x", ["n"], dtype)], [Port("y", ["n"], dtype)]
        self.serve(self.write("model.onnx", onnx_model([Op("Identity", ["x"], ["y"])], *port)))

    def test_health_metadata_and_the_report(self):
        started = self.serve("model.onnx", "--block-op", "Tanh")
        self.assertEqual(started["url"], f"http://127.0.0.1:{self.port}")
        self.assertEqual(self.get("/v2/health/live"), {"live": True})
        self.assertEqual(self.get("/v2/health/ready"), {"ready": True})
        self.assertIn("binary_tensor_data", self.get("/v2")["extensions"])
        self.assertEqual(self.get("/v2/models/model/versions/1/ready"), {"name": "model", "ready": True})
        metadata = self.get("/v2/models/model")
        self.assertEqual(metadata["inputs"], [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}])
        self.assertEqual(metadata["outputs"], [{"name": "y", "datatype": "FP32", "shape": [-1, 2]}])
        report = self.get("/v2/models/model/report")
        self.assertEqual([partition["ops"] for partition in report["partitions"]], [[0], [2, 3]])
        self.assertIn("blocklist", report["host_ops"][0]["reason"])

    def test_json_flat_or_nested(self):
        self.serve("model.onnx")
        response = self.infer({"x": X}, id='a "quoted" id')
        self.assert_answer(response, Y)
        self.assertEqual((response.json()["id"], response.json()["model_name"]), ('a "quoted" id', "model"))
        self.assert_answer(self.call("POST", INFER, changed(data=[[1, 2, 3], [4, 0, 2]])), Y)
        self.assert_answer(self.infer({"x": Tensor([0, 3], [])}), Tensor([0, 2], []))

    def test_a_caffe2_net_with_no_hints(self):
        self.serve(*CAFFE2, "--name", "model")
        self.assert_answer(self.infer({"x": X}), Y)
        self.assertEqual(self.get("/v2/models/model")["parameters"]["batch_rows"], 1)

    def test_binary_both_ways(self):
        self.serve("model.onnx")
        self.assert_answer(self.post_binary(in_binary(24), X.data()), Y)
        wishes = {"outputs": [{"name": "y", "parameters": {"binary_data": True}}]}
        for wish in wishes, {"parameters": {"binary_data_output": True}}:
            response = self.post_binary({**in_binary(24), **wish}, X.data())
            self.assertEqual(response.json()["outputs"][0]["parameters"], {"binary_data_size": 16})
            for got, wanted in zip(
                struct.unpack("<4f", response.body[int(response.headers[JSON_SIZE]) :]), Y.values
            ):
                self.assertAlmostEqual(got, wanted, places=5)

    def test_integers_are_exact_or_refused(self):
        self.serve_identity("int64")
        extremes = [2**63 - 1, -(2**63), 2**53 + 1]
        self.assertEqual(
            self.infer({"x": Tensor([3], extremes, "int64")}).json()["outputs"][0]["data"], extremes
        )
        self.assert_error(
            self.infer({"x": Tensor([2], [1, 1.5], "int64")}), 400, "element 1 of input 'x' is not an"
        )
        self.assert_error(self.infer({"x": Tensor([1], [2**63], "int64")}), 400, "too big")

    def test_a_narrow_integer_must_fit(self):
        self.serve_identity("uint8")
        self.assert_answer(
            self.infer({"x": Tensor([2], [0, 255.0], "uint8")}), Tensor([2], [0, 255], "uint8")
        )
        for value in 256, -1:
            self.assert_error(
                self.infer({"x": Tensor([1], [value], "uint8")}), 400, "out of its type's range"
            )

    def test_floats_that_json_lacks(self):
        self.serve_identity("float32")
        words = ["NaN", "Infinity", "-Infinity"]
        self.assertEqual(self.infer({"x": Tensor([3], words)}).json()["outputs"][0]["data"], words)
        self.assert_error(self.infer({"x": Tensor([1], [1e39])}), 400, "out of its type's range")

    def test_float16_comes_as_binary_and_may_leave_as_json(self):
        self.serve_identity("float16")
        halves = Tensor([4], [1.5, -65504, 2**-24, 0], "float16")
        response = self.post_binary(in_binary(8, shape=[4], datatype="FP16"), halves.data())
        self.assertEqual(
            Tensor([4], response.json()["outputs"][0]["data"]).data(), Tensor([4], halves.values).data()
        )
        self.assert_error(self.infer({"x": halves}), 400, "must be sent as binary data")

    def test_each_bad_request_is_told_why(self):
        self.serve("model.onnx", "--bound", "n=4")
        for body, words in [
            (b"", "not valid JSON"),
            (b'{"inputs": [', "not valid JSON, at byte 12"),
            (b"[" * 100000, "not valid JSON"),
            (b"\xff\xfe{}", "not valid JSON"),
            (b"[]", 'a list of "inputs"'),
            ({"inputs": []}, "input 'x' is missing"),
            ({"inputs": [7]}, 'input 0 needs a "name"'),
            ({"inputs": [as_input("x", X)] * 2}, "given twice"),
            (changed(name="z"), "no input 'z'; it has 'x'"),
            (changed(name="x\0y"), 'needs a "name"'),
            (changed(datatype="float"), 'needs a "datatype"'),
            (changed(datatype="FP64"), "is FP64, but must be FP32"),
            (changed(shape=[-1, 3]), "whole numbers from 0 up"),
            (changed(shape=[1] * 17), "up to 16 sizes"),
            (changed(shape=[2**62, 2**62]), "as many elements as its shape"),
            (changed(shape=[10**9, 3]), "as many elements as its shape"),
            (changed(shape=[3, 2]), "the net takes"),
            (changed(shape=[5, 3], data=[0] * 15), "'n' is at most 4"),
            (changed(data=[[1, 2], [3, 4], [5, 6]]), "nested as that is"),
            (changed(data=[1, 2, 3, 4, 5, None]), "element 5 of input 'x' is not a number"),
            (in_binary(24), "only 0 are left"),
            ({**changed(), "id": 5}, '"id" must be a string'),
            ({**changed(), "parameters": {"timeout": "soon"}}, "number of microseconds"),
            ({**changed(), "outputs": [{"name": "z"}]}, "no output 'z'; it has 'y'"),
            ({**changed(), "outputs": [{"name": "y"}] * 2}, "asked for twice"),
            ({**changed(), "outputs": [{"name": "y", "parameters": {"classification": 3}}]}, "not supported"),
        ]:
            with self.subTest(words):
                self.assert_error(self.call("POST", INFER, body), 400, words)
        self.assert_error(self.post_binary(in_binary(20), bytes(20)), 400, "doesn't fit its shape")
        self.assert_error(self.post_binary(in_binary(-1), bytes(24)), 400, "must be a number of bytes")
        self.assert_error(
            self.post_binary(in_binary(24), bytes(25)), 400, "1 bytes of binary data belong to no"
        )
        self.assert_error(self.call("POST", INFER, b"{}", {JSON_SIZE: "3"}), 400, "the body has 2 bytes")
        self.assert_error(
            self.call("POST", INFER, b"{}", {"Content-Encoding": "gzip"}), 400, "gzip is not supported"
        )
        self.assert_answer(self.infer({"x": X}), Y)

    def test_what_is_not_there(self):
        self.serve("model.onnx")
        self.assert_error(self.infer({"x": X}, model="other"), 404, "no model 'other'")
        self.assert_error(self.infer({"x": X}, model="model/versions/2"), 404, "at version 1, not 2")
        self.assert_error(self.call("GET", "/v2/models/%FF%22/ready"), 404, "no model '\ufffd\"'")
        self.assert_error(self.call("GET", "/v3"), 404, "nothing at /v3")
        response = self.call("GET", INFER)
        self.assert_error(response, 405, "takes POST")
        self.assertEqual(response.headers["Allow"], "POST")

    def test_a_name_stays_text_in_urls_and_metrics(self):
        name = 'naïve "net" \\ 1'
        self.serve("model.onnx", "--name", name)
        self.assert_answer(self.infer({"x": X}, model=urllib.parse.quote(name)), Y)
        self.infer({}, model=urllib.parse.quote(name))
        label = r'model="naïve \"net\" \\ 1"'
        self.assertEqual(self.metric(f'requests_total{{{label},code="200"}}'), 1)
        self.assertEqual(self.metric(f'requests_total{{{label},code="400"}}'), 1)
        self.assertEqual(self.metric(f'request_seconds_bucket{{{label},le="+Inf"}}'), 2)

    def test_a_large_body_gets_413_however_it_comes(self):
        self.serve("model.onnx", "--max-body", "1000")
        self.assert_error(self.call("POST", INFER, bytes(20_000_000)), 413, "limit of 1000 bytes")
        self.assert_error(self.call("POST", INFER, iter([bytes(600)] * 5)), 413, "limit of 1000 bytes")
        self.assert_error(self.call("POST", INFER, b"", {"Content-Length": str(2**40)}), 413, "limit of 1000")
        self.assert_answer(self.call("POST", INFER, json.dumps(changed()).ljust(1000)), Y)

    def test_a_client_that_dawdles_is_cut_off(self):
        self.serve("model.onnx", "--io-timeout", "300")
        for start in b"POST /v2", b"POST /v2 HTTP/1.1\r\nHost: a\r\nContent-Length: 99999\r\n\r\n":
            link = self.connect()
            link.sendall(start)
            with self.assertRaises(ConnectionError):
                for _ in range(1000):
                    link.sendall(b"a")
                    time.sleep(0.02)
        self.assertEqual(self.connect().recv(1), b"")
        self.assert_answer(self.infer({"x": X}), Y)

    def test_connections_are_bounded(self):
        self.serve("model.onnx", "--max-connections", "2")
        first, _, third = (self.connect() for _ in range(3))
        with contextlib.suppress(ConnectionError):
            self.assertEqual(third.recv(1), b"")
        first.sendall(b"GET /v2 HTTP/1.1\r\nHost: a\r\n\r\n")
        self.assertTrue(first.recv(100).startswith(b"HTTP/1.1 200"))

    def test_failures_to_start(self):
        self.serve("model.onnx")
        for words, status, message in [
            (["model.onnx", "--port", str(self.port)], 1, "Address already in use"),
            (["model.onnx", "--port", "65536"], 2, "from 0 to 65535"),
            (["model.onnx", "--name", "a/b", "--port", "0"], 2, "can't hold a '/'"),
            (["x.npy", "--port", "0"], 1, "x.npy"),
        ]:
            result = self.execute("serve", *words)
            self.assertEqual(result.returncode, status, result.stderr)
            self.assertIn(message, result.stderr)
