"""Starts `nettransform serve` on a free port of the loopback interface, and puts it under load."""

from __future__ import annotations

import json
import re
import struct
import subprocess
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
from cuts import Case
from harness import Argument, Array

DATATYPES = {"float32": "FP32", "int32": "INT32", "int64": "INT64"}


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def metrics(self) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.address}/metrics") as response:
            return str(response.read().decode())

    def metric(self, name: str) -> float:
        """Summed over its labels."""
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", self.metrics(), re.MULTILINE)))

    def load(self, cases: Path, connections: int, seconds: float) -> dict[str, Any]:
        """What bench/http_load.c prints."""
        program = harness.program("NETTRANSFORM_HTTP_LOAD")
        return dict(json.loads(harness.execute(program, self.port, connections, str(seconds), cases)))


@contextmanager
def serve(*arguments: Argument) -> Iterator[Server]:
    command = [harness.program("NETTRANSFORM"), "serve", *arguments, "--port", 0, "--json"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield Server(process, json.loads(process.stdout.readline())["port"])
        finally:
            process.terminate()
    if process.returncode != 0:
        raise RuntimeError(f"the server exited with status {process.returncode}")


def binary_request(model: str, inputs: Mapping[str, Array], members: Mapping[str, str]) -> bytes:
    """As NVIDIA's client writes one."""
    described = [
        {
            "name": name,
            "shape": value.shape,
            "datatype": DATATYPES[value.dtype.name],
            "parameters": {"binary_data_size": value.nbytes},
        }
        for name, value in inputs.items()
    ]
    header = json.dumps(
        {**members, "inputs": described, "parameters": {"binary_data_output": True}}, separators=(",", ":")
    ).encode()
    body = header + b"".join(value.tobytes() for value in inputs.values())
    lines = [f"POST /v2/models/{model}/infer HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, f"Inference-Header-Content-Length: {len(header)}", "", ""]).encode() + body


def write_cases(path: Path, model: str, cases: Sequence[Case], *, with_ids: bool = False) -> Path:
    """With ids, no two headers are the same."""
    with path.open("wb") as file:
        for index, case in enumerate(cases):
            request = binary_request(model, case.inputs, {"id": str(index)} if with_ids else {})
            for field in request, b"".join(value.tobytes() for value in case.expected):
                file.write(struct.pack("<Q", len(field)) + field)
    return path
