"""Makes the first inputs of each fuzz target: make_seeds.py NETS CORPORA, after write_nets NETS."""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent
SEPARATOR = b"\n=====\n"

Seeds = Iterator[tuple[str, bytes]]  # the target, and an input


def nets(folder: Path) -> Seeds:
    for hints in sorted(folder.glob("*.hints")):
        yield "hints", hints.read_bytes()
        for suffix in ("pb", "pbtxt"):
            init = hints.with_suffix(f".init.{suffix}")
            parts = [
                hints.with_suffix(f".{suffix}").read_bytes(),
                init.read_bytes() if init.exists() else b"",
            ]
            reader = "text" if suffix == "pbtxt" else "caffe2" if init.exists() else "onnx"
            yield reader, SEPARATOR.join(parts)
            yield "run", SEPARATOR.join([*parts, hints.read_bytes(), b""])
    for written in sorted((HERE / "seeds").glob("*.txt")):
        yield "text", written.read_bytes()
        yield "run", written.read_bytes()


def tensors() -> Seeds:
    for version, descr, fortran in ((1, "<f4", False), (2, ">i4", True), (3, "<U1", False), (1, "|S4", True)):
        header = f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': (2, 3), }}\n".encode()
        length = struct.pack("<H" if version == 1 else "<I", len(header))
        yield "tensor", b"\x93NUMPY" + bytes([version, 0]) + length + header + b"a\0\0\0" * 6
    floats = b"\x08\x02\x10\x01\x4a\x08" + bytes(8)
    yield "tensor", floats
    yield "tensor", b"\x08\x02\x10\x07\x3a\x02\x01\x02"  # int64_data
    yield "tensor", b"\x08\x01\x10\x08\x32\x02hi"  # string_data
    yield "tensor", b"\x10\x01\x1a" + bytes([len(floats)]) + floats  # a sequence, or an optional


def hint_strings() -> Seeds:
    yield "hints", b"x,8,4#ids,80,int64\nx:8,4;y:8\n0,3,5-9\nSigmoid,Tanh\na:b:?,3,half\n"
    yield "hints", b'shapes { shape { dims: 8 data_type: FLOAT name: "x" } dim_type: BATCH name: "x" }'


def requests() -> Seeds:
    tensors = [
        ("f", "FP32", [[1.5, -2]], [1, 2], bytes(8)),
        ("i", "INT64", [7], [1], bytes(8)),
        ("b", "BOOL", [True], [], b"\1"),
        ("s", "BYTES", ["h\u00e9"], [1], b"\2\0\0\0hi"),
    ]
    for binary in (False, True):
        inputs = [
            {"name": name, "datatype": datatype, "shape": shape}
            | ({"parameters": {"binary_data_size": len(raw)}} if binary else {"data": data})
            for name, datatype, data, shape, raw in tensors
        ]
        tail = b"".join(tensor[-1] for tensor in tensors) if binary else b""
        outputs = [{"name": name, "parameters": {"binary_data": binary}} for name in "FS"]
        for more in ({}, {"id": "a", "outputs": outputs, "parameters": {"timeout": 900000}}):
            yield "request", json.dumps({"inputs": inputs} | more).encode() + SEPARATOR + tail


def main() -> None:
    nets_folder, corpora = map(Path, sys.argv[1:])
    for number, (target, seed) in enumerate([*nets(nets_folder), *tensors(), *hint_strings(), *requests()]):
        (corpora / target).mkdir(parents=True, exist_ok=True)
        (corpora / target / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
