"""The onnx.backend interface, on the default context. It needs the package onnx."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from nettransform._errors import UnsupportedError
from nettransform._net import load, transform
from nettransform._predictor import Predictor

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list, or one array. The outputs may be looked up by position or by name."""
        results = self.predictor.run([inputs] if isinstance(inputs, np.ndarray) else inputs)
        names = [port.name for port in self.predictor.outputs]
        outputs: tuple[Any, ...] = base.namedtupledict("Outputs", names)(*(results[name] for name in names))
        return outputs


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Inputs and outputs are in host memory, whichever backends do the work."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """It takes the keywords of `nettransform.transform`."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"the device is {device}, but must be CPU; load a plug-in to use another")
        net = load(model)
        transform(
            net, **{key: kwargs[key] for key in ("shapes", "bounds", "blocklist", "options") if key in kwargs}
        )
        return BackendRep(Predictor(net, kwargs.get("options")))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except UnsupportedError:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """The keyword `opset_version` is that of the node's domain."""
        named = inputs if isinstance(inputs, Mapping) else dict(zip(filter(None, node.input), inputs))
        arrays = {name: np.asarray(value) for name, value in named.items()}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.get("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        graph = helper.make_graph([node], "node", ports, results)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
