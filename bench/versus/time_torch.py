"""PyTorch as a contender: python -m versus.time_torch DEVICE [MODEL INPUT_DIR THREADS OUTPUT_DIR]

With DEVICE alone it names the device, or fails if it can't use it.
"""

from __future__ import annotations

import sys
from pathlib import Path

import torch

from harness import Array
from versus import make_exports, turns, workloads


def describe(device: str) -> None:
    torch.zeros(1, device=device)
    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    print(f"PyTorch {torch.__version__} is on {name}")


def contend(device: str, name: str, input_dir: str, threads: str, output_dir: str) -> None:
    start_ms = turns.now_ms()
    model = make_exports.make(name).eval().to(device)
    torch.set_num_threads(int(threads))
    torch.backends.cudnn.allow_tf32 = False  # or it would round products to 10 bits
    torch.backends.cudnn.benchmark = True
    inputs = [torch.from_numpy(value) for value in workloads.load_inputs(Path(input_dir)).values()]

    def call() -> list[Array]:
        return [result.cpu().numpy() for result in model(*(value.to(device) for value in inputs))]

    with torch.inference_mode():
        turns.take_turns(call, start_ms)
        workloads.save_outputs(Path(output_dir), call())


if __name__ == "__main__":
    if len(sys.argv) == 2:
        describe(sys.argv[1])
    else:
        contend(*sys.argv[1:])
