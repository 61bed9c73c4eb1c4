"""What the tests of `nettransform serve` share: a server on a free port of the loopback interface."""

from __future__ import annotations

import http.client
import json
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from command_case import COMMAND, CommandCase, reject_constant
from files import Tensor

DATATYPES = {"float32": "FP32", "int32": "INT32", "int64": "INT64", "uint8": "UINT8", "float16": "FP16"}
JSON_SIZE = "Inference-Header-Content-Length"
PATIENCE_SECONDS = 60


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        size = int(self.headers.get(JSON_SIZE, len(self.body)))
        return json.loads(self.body[:size].decode(), parse_constant=reject_constant)


def as_input(name: str, tensor: Tensor) -> dict[str, Any]:
    return {
        "name": name,
        "shape": list(tensor.shape),
        "datatype": DATATYPES[tensor.dtype],
        "data": list(tensor.values),
    }


class ServerCase(CommandCase):
    """After each test the server must exit with 0, which it doesn't if a sanitizer finds a leak."""

    def serve(self, *words: str) -> Any:
        with (self.folder / "log").open("w") as log:
            command = [str(COMMAND), "serve", *words, "--port", "0", "--json"]
            self.server = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=log)
        self.clients = ThreadPoolExecutor(32)
        self.addCleanup(self.stop)
        assert self.server.stdout
        line = self.server.stdout.readline()
        self.assertTrue(line, self.read("log"))
        started = json.loads(line)
        self.port = started["port"]
        return started

    def stop(self) -> None:
        self.server.send_signal(signal.SIGTERM)
        try:
            self.server.communicate(timeout=PATIENCE_SECONDS)
        finally:
            self.server.kill()
            self.clients.shutdown()
        self.assertEqual(self.server.returncode, 0, self.read("log"))

    def connect(self) -> socket.socket:
        link = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        self.addCleanup(link.close)
        return link

    def call(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            link.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
            response = link.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            link.close()

    def get(self, path: str) -> Any:
        response = self.call("GET", path)
        self.assertEqual(response.status, 200, response.body)
        return response.json()

    def infer(self, inputs: Mapping[str, Tensor], model: str = "model", **members: Any) -> Response:
        request = {"inputs": [as_input(*item) for item in inputs.items()], **members}
        return self.call("POST", f"/v2/models/{model}/infer", request)

    def infer_later(self, inputs: Mapping[str, Tensor], **members: Any) -> Future[Response]:
        return self.clients.submit(self.infer, inputs, **members)

    def metric(self, sample: str) -> float:
        text = self.call("GET", "/metrics").body.decode()
        (value,) = re.findall(rf"^nettransform_{re.escape(sample)} (\S+)$", text, re.MULTILINE)
        return float(value)

    def wait_until(self, condition: Callable[[], object]) -> None:
        end = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), end)
            time.sleep(0.005)

    def assert_answer(self, response: Response, expected: Tensor, index: int = 0) -> None:
        self.assertEqual(response.status, 200, response.body)
        output = response.json()["outputs"][index]
        self.assertEqual(
            (output["shape"], output["datatype"]), (list(expected.shape), DATATYPES[expected.dtype])
        )
        self.assertEqual(len(output["data"]), len(expected.values))
        for got, wanted in zip(output["data"], expected.values):
            self.assertAlmostEqual(got, wanted, places=5)

    def assert_error(self, response: Response, status: int, words: str) -> None:
        self.assertEqual(
            (response.status, response.headers["Content-Type"]), (status, "application/json"), response.body
        )
        self.assertEqual(list(response.json()), ["error"])
        self.assertIn(words, response.json()["error"])
