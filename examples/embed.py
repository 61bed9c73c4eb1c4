"""The whole use of the library from Python: python embed.py digits.onnx digits_input.npy"""

import sys

import numpy as np

import nettransform


def main(model_path: str, input_path: str) -> None:
    net = nettransform.load(model_path)
    report = nettransform.transform(net, bounds={"batch": 32}, blocklist=["Tanh"])
    for op in report.host_ops:
        print(f"{op.type} stays on the host: {op.reason}")
    predictor = nettransform.Predictor(net)
    print(predictor.run({"image": np.load(input_path)})["digit"])


if __name__ == "__main__":
    main(*sys.argv[1:])
