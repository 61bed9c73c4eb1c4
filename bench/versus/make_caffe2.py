"""Writes the DLRM as Caffe2 nets: python -m versus.make_caffe2 ROOT MODEL..."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
from caffe2.python import core

from harness import Array
from models.caffe2_nets import Net
from versus import dlrm, workloads


def build(has_8_bit_tables: bool) -> Net:
    sizes = dlrm.SMALL
    net = core.Net("dlrm")
    weights: dict[str, Array] = {"pairs": sizes.pairs.astype(np.int32)}

    def perceptron(name: str, value: Any, widths: tuple[int, ...]) -> Any:
        for index, (matrix, bias) in enumerate(dlrm.layers(widths)):
            layer = f"{name}_{index}"
            weights[f"{layer}_w"], weights[f"{layer}_b"] = matrix, bias
            value = net.FC([value, f"{layer}_w", f"{layer}_b"], layer)
            value = net.Relu(value, value) if len(bias) > 1 else net.Sigmoid(value, "probability")
        return value

    def pooled(index: int) -> Any:
        table, lookup = sizes.table(index), net.SparseLengthsSum
        if has_8_bit_tables:
            table = np.hstack([part.view(np.uint8) for part in dlrm.quantize_rows(table)])
            lookup = net.SparseLengthsSumFused8BitRowwise
        weights[f"table_{index}"] = table
        return lookup([f"table_{index}", f"ids_{index}", f"lengths_{index}"], f"pooled_{index}")

    bottom = perceptron("bottom", "dense", sizes.bottom)
    features = [bottom, *map(pooled, range(sizes.tables))]
    stacked, _ = net.Concat(features, ["stacked", "stacked_sizes"], axis=1, add_axis=1)
    dots = net.Flatten(net.BatchMatMul([stacked, stacked], "dots", trans_b=1), "flat_dots", axis=1)
    joined, _ = net.Concat([bottom, net.BatchGather([dots, "pairs"], "paired")], ["joined", "sizes"], axis=1)
    perceptron("top", joined, sizes.top)
    return Net(list(net.Proto().op), weights, list(sizes.caffe2_inputs(1)), ["probability"])


if __name__ == "__main__":
    for model in sys.argv[2:]:
        with workloads.making(Path(sys.argv[1], "caffe2", model)) as folder:
            build(has_8_bit_tables=model == "dlrm8").save(folder)
