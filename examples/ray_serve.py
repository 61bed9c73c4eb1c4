"""A model as replicas on Ray Serve, each with a predictor of its own.

    pip install "ray[serve]"
    serve run ray_serve:build model=/path/to/digits.onnx replicas=2 threads=1
    curl localhost:8000 --json '{"image": [...]}'

On a cluster, every node needs the package nettransform, and the model at that path.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse

import nettransform

TIMEOUT_SECONDS = 10


class Model:
    def __init__(self, path: str, threads: int) -> None:
        net = nettransform.load(path)
        nettransform.transform(net)
        self.predictor = nettransform.Predictor(net, {"threads": threads})

    def answer(self, body: bytes) -> dict[str, Any]:
        outputs = self.predictor.run(dict(json.loads(body)), timeout=TIMEOUT_SECONDS)
        return {name: value.tolist() for name, value in outputs.items()}

    async def __call__(self, request: Request) -> JSONResponse:
        """A run lets go of the GIL, so on a thread it leaves the replica free for more requests."""
        headers = {"Replica": serve.get_replica_context().replica_id.unique_id}
        try:
            return JSONResponse(await asyncio.to_thread(self.answer, await request.body()), 200, headers)
        except (TypeError, ValueError) as error:  # the library's complaints about an input are among these
            return JSONResponse({"error": str(error)}, 400, headers)
        except nettransform.RunTimeoutError as error:
            return JSONResponse({"error": str(error)}, 503, headers)


def build(arguments: Mapping[str, str]) -> Any:
    threads = int(arguments.get("threads", 1))
    replicas = int(arguments.get("replicas", 2))
    deployment = serve.deployment(Model, num_replicas=replicas, ray_actor_options={"num_cpus": threads})
    return deployment.bind(arguments["model"], threads)
