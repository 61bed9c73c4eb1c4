"""Cuts Caffe2 and ONNX nets for accelerator backends, and runs them.

net = nettransform.load("model.onnx")
report = nettransform.transform(net, bounds={"batch": 32}, blocklist=["Tanh"])
outputs = nettransform.Predictor(net).run({"image": pixels})
"""

from nettransform._arrays import Quantized
from nettransform._c import get_include
from nettransform._c import version as __version__
from nettransform._context import Context, default_context, get_option, load_plugin, set_option
from nettransform._errors import (
    ArgumentError,
    BackendError,
    CancelledError,
    DataError,
    Error,
    FileError,
    FormatError,
    GraphError,
    NotFoundError,
    OutOfMemoryError,
    RunTimeoutError,
    ShapeError,
    UnsupportedError,
)
from nettransform._net import Net, Shape, load, transform
from nettransform._predictor import Port, Predictor
from nettransform._report import Blocker, Partition, Placement, Report
from nettransform.backend import Backend, Refusal, register_backend
from nettransform.onnxifi import onnxifi_caffe2_net, onnxifi_get_option, onnxifi_set_option

__all__ = [
    "ArgumentError",
    "Backend",
    "BackendError",
    "Blocker",
    "CancelledError",
    "Context",
    "DataError",
    "Error",
    "FileError",
    "FormatError",
    "GraphError",
    "Net",
    "NotFoundError",
    "OutOfMemoryError",
    "Partition",
    "Placement",
    "Port",
    "Predictor",
    "Quantized",
    "Refusal",
    "Report",
    "RunTimeoutError",
    "Shape",
    "ShapeError",
    "UnsupportedError",
    "__version__",
    "default_context",
    "get_include",
    "get_option",
    "load",
    "load_plugin",
    "onnxifi_caffe2_net",
    "onnxifi_get_option",
    "onnxifi_set_option",
    "register_backend",
    "set_option",
    "transform",
]
