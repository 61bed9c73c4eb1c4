"""Running a net."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nettransform._arrays import Array, Tensor, dtype_if_any, from_tensor, from_view, to_tensor
from nettransform._c import Handle, decode, encode, lib
from nettransform._context import Options, make_options
from nettransform._errors import ArgumentError
from nettransform._net import Net
from nettransform._report import Report
from nettransform._structs import UNKNOWN, array_of, nt_binding, nt_port, nt_run_options, sized

_LONGEST_TIMEOUT_US = 2**62


@dataclass(frozen=True)
class Port:
    """An input or output. A size that varies is a symbol, an expression, or None."""

    name: str
    dtype: np.dtype[Any] | None  # None for a sequence or an optional, or if only a run tells
    shape: tuple[int | str | None, ...] | None


def shape_of(typed: Any) -> tuple[int | str | None, ...] | None:
    """Of an nt_port or an nt_value."""

    def size(axis: int) -> int | str | None:
        if typed.dims[axis] != UNKNOWN:
            return int(typed.dims[axis])
        name = typed.dim_names[axis] if typed.dim_names else None
        return None if name is None else decode(name)

    return None if typed.rank == UNKNOWN else tuple(map(size, range(typed.rank)))


def _types_of(port: nt_port) -> list[int]:
    return [port.dtype, *(_types_of(nt_port.from_address(port.item)) if port.item else [])]


def _describe(port: nt_port) -> Port:
    return Port(decode(port.name), dtype_if_any(port.dtype), shape_of(port))


def _bind(names: Sequence[str], tensors: Mapping[str, Tensor]) -> Any:
    pairs = [(encode(name), tensors[name].handle.address if name in tensors else None) for name in names]
    return array_of(nt_binding, pairs)


def _run_options(timeout: float | None) -> Any:
    if timeout is None:
        return None
    if not timeout > 0:
        raise ArgumentError(f"the timeout is {timeout}, but must be above 0 seconds, or None")
    return ctypes.byref(
        sized(nt_run_options, timeout_us=max(1, int(min(timeout * 1e6, _LONGEST_TIMEOUT_US))))
    )


class Predictor:
    """A compiled snapshot of a net. Any number of threads may run it at once."""

    def __init__(self, net: Net, options: Options = None) -> None:
        self._context = net.context._handle
        settings = make_options(net.context, options)
        with net._lock:
            sources = (net._workspace, net._handle, settings)
            self._handle = Handle.made_by(lib.nt_predictor_create, lib.nt_predictor_release, *sources)
        inputs = self._ports(lib.nt_predictor_input_at)
        self.inputs = tuple(map(_describe, inputs))
        self.outputs = tuple(map(_describe, self._ports(lib.nt_predictor_output_at)))
        self._input_types = {decode(port.name): _types_of(port) for port in inputs}

    def _ports(self, port_at: Any) -> list[nt_port]:
        pointers = itertools.takewhile(bool, (port_at(self._handle, index) for index in itertools.count()))
        return [pointer.contents for pointer in pointers]

    def report(self) -> Report:
        """The cut that it really runs, with a warning for each op that had to leave its backend."""
        return Report(Handle.made_by(lib.nt_predictor_report, lib.nt_report_release, self._handle))

    def _wrap_inputs(self, inputs: Mapping[str, Any] | Sequence[Any]) -> dict[str, Tensor]:
        if not isinstance(inputs, Mapping):
            if isinstance(inputs, np.ndarray) or len(inputs) != len(self.inputs):
                raise ArgumentError(
                    f"give a dict, or a list with one item for each of {list(self._input_types)}"
                )
            inputs = dict(zip(self._input_types, inputs))
        tensors = {}
        for name, value in inputs.items():
            try:
                tensors[name] = to_tensor(self._context, value, self._input_types.get(name, ()))
            except ArgumentError as error:
                raise ArgumentError(f"input '{name}': {error}") from None
        return tensors

    def _wrap_target(self, name: str, array: Array) -> Tensor:
        tensor = to_tensor(self._context, array)
        if tensor.array is not array or not array.flags.writeable:
            raise ArgumentError(f"out['{name}'] must be a writable, C-contiguous array of whole-byte numbers")
        return tensor

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        outputs: Sequence[str] | None = None,
        *,
        out: Mapping[str, Array] | None = None,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        """Gives the outputs by name: all of them, or those in `outputs`. `timeout` is in seconds.

        A C-contiguous input is read where it lies, and a result lies where the library wrote it. An array in
        `out` must have room for that output, which is then written to its start. A sequence is a list, an
        empty optional is None, and strings are an array of objects.
        """
        names = [port.name for port in self.outputs] if outputs is None else list(outputs)
        out = out or {}
        names = list(dict.fromkeys([*names, *out]))
        tensors = self._wrap_inputs(inputs)
        targets = {name: self._wrap_target(name, array) for name, array in out.items()}
        given, results = _bind(list(tensors), tensors), _bind(names, targets)
        lib.nt_predictor_run(self._handle, given, len(given), results, len(results), _run_options(timeout))

        made = {
            name: Handle(lib.nt_tensor_release, result.tensor)
            for name, result in zip(names, results)
            if name not in out
        }
        return {
            name: from_view(lib.nt_tensor_view(targets[name].handle).contents, out[name])
            if name in out
            else from_tensor(made[name], made[name])
            for name in names
        }
