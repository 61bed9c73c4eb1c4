"""OpenVINO as a contender: python -m versus.time_openvino MODEL INPUT_DIR THREADS OUTPUT_DIR"""

from __future__ import annotations

import sys
from pathlib import Path

import openvino

from versus import turns, workloads


def main(path: str, input_dir: str, threads: str, output_dir: str) -> None:
    start_ms = turns.now_ms()
    inputs = workloads.load_inputs(Path(input_dir))
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(value.shape) for name, value in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": int(threads),
        "INFERENCE_PRECISION_HINT": "f32",  # or it would compute in bfloat16 where it can
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        "KV_CACHE_PRECISION": "f32",
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for name, value in inputs.items():
        request.set_tensor(name, openvino.Tensor(value))

    infer = super(openvino.InferRequest, request).infer  # beneath the wrapper that converts the arguments
    turns.take_turns(lambda: infer({}, share_outputs=True, decode_strings=False), start_ms)
    workloads.save_outputs(Path(output_dir), [tensor.data for tensor in request.output_tensors])


if __name__ == "__main__":
    main(*sys.argv[1:])
