"""Caffe2 as a contender: python -m versus.time_caffe2 NET_DIR INPUT_DIR THREADS OUTPUT_DIR"""

from __future__ import annotations

import sys
from pathlib import Path

from caffe2.proto import caffe2_pb2
from caffe2.python import workspace

from versus import turns, workloads

CALLS_PER_TIMING = 10  # Caffe2 loops in C++, which hides Python's cost


def main(net_dir: str, input_dir: str, threads: str, output_dir: str) -> None:
    start_ms = turns.now_ms()
    workspace.GlobalInit(
        ["caffe2", f"--caffe2_omp_num_threads={threads}", f"--caffe2_mkl_num_threads={threads}"]
    )
    workspace.RunNetOnce(Path(net_dir, "init_net.pb").read_bytes())
    for name, value in workloads.load_inputs(Path(input_dir)).items():
        workspace.FeedBlob(name, value)
    net = caffe2_pb2.NetDef.FromString(Path(net_dir, "predict_net.pb").read_bytes())
    workspace.CreateNet(net)

    net_name = net.name
    turns.take_turns(
        lambda: workspace.C.run_net(net_name, CALLS_PER_TIMING, False), start_ms, CALLS_PER_TIMING
    )
    workloads.save_outputs(Path(output_dir), [workspace.FetchBlob(name) for name in net.external_output])


if __name__ == "__main__":
    main(*sys.argv[1:])
