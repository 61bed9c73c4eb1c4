"""A backend written in Python, for prototyping. docs/python.md has a whole one.

It sees the same graph of core operators as one in C. All that it is given is a copy, so it may keep it.
"""

from __future__ import annotations

import ctypes
import itertools
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nettransform import _structs as structs
from nettransform._arrays import (
    STRING,
    Array,
    array_at,
    dtype_if_any,
    from_view,
    numpy_dtype,
    read_string,
    write_view,
)
from nettransform._c import callbacks, decode, encode, lib, support
from nettransform._context import Context, default_context
from nettransform._errors import BackendError, CancelledError, Error, UnsupportedError
from nettransform._predictor import shape_of

__all__ = ["Backend", "Graph", "Node", "Refusal", "Value", "register_backend"]

_CORE_VERSION = 1
_LARGEST_OFFERED_CONSTANT = 64


@dataclass(frozen=True, eq=False)
class Value:
    """Values compare by identity, so one can be the key of a dict. A name may be empty."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None  # a size that varies is an expression, such as "4*batch"
    is_constant: bool
    data: Array | None  # of a constant; in `supports`, only of one with up to 64 elements


@dataclass(frozen=True, eq=False)
class Node:
    op: str  # "Conv"; or "DOMAIN::TYPE" for an op that the library doesn't know
    inputs: Sequence[Value | None]  # None for an omitted one
    outputs: Sequence[Value | None]
    attrs: Mapping[str, Any]  # with their defaults filled in


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: Sequence[Node]  # each after those that it reads from
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    constants: Sequence[Value]


class Refusal(Exception):  # noqa: N818
    """Raised by `Backend.supports`, with the reason that goes into the report."""


class Backend(ABC):
    """Its methods are called on the threads that use the library. An exception fails the library's call."""

    name = "python"

    @abstractmethod
    def supports(self, node: Node) -> bool:
        """Whether it takes the node. An op is taken if all of its nodes are."""

    def compile(self, graph: Graph) -> Any:
        """Gives what `run` needs for this partition."""
        return graph

    @abstractmethod
    def run(self, program: Any, inputs: list[Array]) -> Sequence[Array]:
        """Takes the graph's inputs, and gives its outputs, in their exact types and shapes."""

    def release(self, program: Any) -> None:  # noqa: B027
        """Called after the program's last run."""


def _read_constant(graph: structs.nt_graph, value: structs.nt_value) -> Array:
    data = ctypes.c_void_p()
    support.nt_python_value_data(ctypes.byref(graph), ctypes.byref(value), ctypes.byref(data))
    try:
        return array_at(data.value or 0, value.dtype, value.dims[: value.rank], None)
    finally:
        support.nt_python_value_data_done(ctypes.byref(graph), ctypes.byref(value))


# By nt_attr_kind. The other kinds can't be read.
_ATTR_READERS: dict[int, Callable[[Any], Any]] = {
    1: lambda attr: attr.i,
    2: lambda attr: attr.f,
    3: lambda attr: decode(ctypes.string_at(attr.s, attr.count)),
    4: lambda attr: from_view(attr.tensor.contents, None),
    5: lambda attr: attr.ints[: attr.count],
    6: lambda attr: attr.floats[: attr.count],
    7: lambda attr: [read_string(attr.strings[i]) for i in range(attr.count)],
}


def _read_graph(graph: structs.nt_graph, *, is_offer: bool) -> Graph:
    def read_value(value: structs.nt_value) -> Value:
        has_data = value.is_constant and not (is_offer and value.count > _LARGEST_OFFERED_CONSTANT)
        data = _read_constant(graph, value) if has_data else None
        return Value(decode(value.name), dtype_if_any(value.dtype), shape_of(value), value.is_constant, data)

    values = [read_value(value.contents) for value in graph.values[: graph.n_values]]

    def pick(pointers: Any, count: int) -> list[Any]:
        return [values[pointer.contents.index] if pointer else None for pointer in pointers[:count]]

    def read_node(node: structs.nt_node) -> Node:
        readable = [attr for attr in node.attrs[: node.n_attrs] if attr.kind in _ATTR_READERS]
        attrs = {decode(attr.name): _ATTR_READERS[attr.kind](attr) for attr in readable}
        return Node(
            decode(node.op), pick(node.inputs, node.n_inputs), pick(node.outputs, node.n_outputs), attrs
        )

    nodes = [read_node(node.contents) for node in graph.nodes[: graph.n_nodes]]
    constants = [value for value in values if value.is_constant]
    return Graph(nodes, pick(graph.inputs, graph.n_inputs), pick(graph.outputs, graph.n_outputs), constants)


# The library holds numbers, which stand for these.
_backends: dict[int, Backend] = {}
_programs: dict[int, Any] = {}
_numbers = itertools.count(1)


def _guarded(host: int, work: Callable[[], None], *, may_refuse: bool = False) -> int:
    """No exception can pass through C, so it becomes a status and then the cause of the caller's."""
    try:
        work()
    except BaseException as error:
        is_refusal = may_refuse and isinstance(error, Refusal)
        message = str(error) if is_refusal or isinstance(error, Error) else f"{type(error).__name__}: {error}"
        support.nt_python_set_message(host, message.encode(errors="replace"))
        if is_refusal:
            return UnsupportedError.status
        callbacks.cause = error
        return BackendError.status if isinstance(error, Exception) else CancelledError.status
    return 0


def _supports(state: int, offer: Any) -> int:
    def work() -> None:
        graph = _read_graph(offer.contents.graph.contents, is_offer=True)
        for node in graph.nodes:
            if any(value and (value.shape is None or value.dtype is None) for value in node.outputs):
                raise Refusal("a backend in Python needs to know the types and ranks of its results")
            if not _backends[state].supports(node):
                raise Refusal(f"it doesn't support this {node.op}")

    return _guarded(offer.contents.host, work, may_refuse=True)


def _compile(state: int, graph: Any, program: Any) -> int:
    def work() -> None:
        compiled = _backends[state].compile(_read_graph(graph.contents, is_offer=False))
        program[0] = number = next(_numbers)
        _programs[number] = compiled

    return _guarded(graph.contents.host, work)


def _write_output(call: structs.nt_call, index: int, result: Any) -> None:
    view, value = call.outputs[index].contents, call.graph.contents.outputs[index].contents
    array = np.asarray(result)
    if value.rank == structs.UNKNOWN or view.dtype == STRING:
        raise BackendError(
            f"a backend in Python can't write '{decode(value.name)}', of strings or of unknown sizes"
        )
    dtype, shape = numpy_dtype(view.dtype), tuple(view.dims[: view.rank])
    if (array.dtype, array.shape) != (dtype, shape):
        raise BackendError(
            f"run gave {array.dtype}{array.shape} for '{decode(value.name)}', which is {dtype}{shape}"
        )
    write_view(view, array)


def _run(state: int, program: int, pointer: Any) -> int:
    call = pointer.contents
    graph = call.graph.contents

    def work() -> None:
        inputs = [from_view(view.contents, None) for view in call.inputs[: graph.n_inputs]]
        results = _backends[state].run(_programs[program], inputs)
        if not isinstance(results, Sequence) or len(results) != graph.n_outputs:
            raise BackendError(f"run must give a list of {graph.n_outputs} arrays")
        for index, result in enumerate(results):
            _write_output(call, index, result)

    return _guarded(call.host, work)


def _release(state: int, program: int) -> None:
    try:
        _backends[state].release(_programs.pop(program))
    except Exception:
        logging.getLogger("nettransform").exception(
            "backend '%s' failed to release a program", _backends[state].name
        )


def _destroy(state: int) -> None:
    del _backends[state]


_SLOTS = {
    "supports": structs.Supports(_supports),
    "compile": structs.Compile(_compile),
    "run": structs.Run(_run),
    "release": structs.Release(_release),
    "destroy": structs.Destroy(_destroy),
}


def register_backend(backend: Backend, context: Context | None = None) -> None:
    """Later transforms of that context offer it their ops, after the backends that came before it."""
    vtable = structs.sized(
        structs.nt_backend_vtable, core_version=_CORE_VERSION, name=encode(backend.name), **_SLOTS
    )
    number = next(_numbers)
    _backends[number] = backend
    try:
        lib.nt_backend_register((context or default_context())._handle, ctypes.byref(vtable), number)
    except Error:
        del _backends[number]
        raise
