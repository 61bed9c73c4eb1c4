"""The C structs, as far as they are used here, under their own names. A test compares them."""

# ruff: noqa: N801
from __future__ import annotations

from collections.abc import Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    Union,
    c_bool,
    c_char_p,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any, TypeVar

S = TypeVar("S", bound=Structure)

UNKNOWN = -1
Sizes = POINTER(c_int64)
Names = POINTER(c_char_p)


def sized(kind: type[S], **members: Any) -> S:
    return kind(struct_size=sizeof(kind), **members)


def array_of(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


class nt_string(Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class nt_quantization(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("count", c_size_t),
        ("scales", POINTER(c_float)),
        ("zero_points", POINTER(c_int32)),
        ("axis", c_int),
    )


class nt_view(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("dtype", c_int),
        ("rank", c_int),
        ("dims", Sizes),
        ("count", c_size_t),
        ("data", c_void_p),
        ("quantization", POINTER(nt_quantization)),
    )


class nt_port(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("dtype", c_int),
        ("rank", c_int),
        ("dims", Sizes),
        ("dim_names", Names),
        ("bounds", Sizes),
        ("quantization", c_void_p),
        ("item", c_void_p),
    )


class nt_net_op(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("type", c_char_p),
        ("domain", c_char_p),
        ("name", c_char_p),
        ("inputs", Names),
        ("n_inputs", c_size_t),
    )


class nt_source(Structure):
    _fields_ = (("path", c_char_p), ("data", c_char_p), ("size", c_size_t))


class nt_binding(Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


class nt_run_options(Structure):
    _fields_ = (("struct_size", c_size_t), ("timeout_us", c_int64), ("cancel", c_void_p), ("user", c_void_p))


class nt_bound_shape(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("dtype", c_int),
        ("rank", c_int),
        ("dims", Sizes),
        ("dim_types", POINTER(c_int)),
        ("quantization", c_void_p),
        ("max_batch_size", c_int64),
        ("max_seq_size", c_int64),
    )


Log = CFUNCTYPE(None, c_void_p, c_int, c_char_p)
OpVisitor = CFUNCTYPE(None, c_void_p, POINTER(nt_net_op))


class nt_context_config(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("allocator", c_void_p),
        ("thread_pool", c_void_p),
        ("log", Log),
        ("log_user", c_void_p),
    )


class AttrValue(Union):
    _fields_ = (
        ("i", c_int64),
        ("f", c_float),
        ("s", c_void_p),
        ("tensor", POINTER(nt_view)),
        ("ints", Sizes),
        ("floats", POINTER(c_float)),
        ("strings", POINTER(nt_string)),
    )


class nt_attr(Structure):
    _anonymous_ = ("value",)
    _fields_ = (("name", c_char_p), ("kind", c_int), ("count", c_size_t), ("value", AttrValue))


class nt_value(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("index", c_size_t),
        ("name", c_char_p),
        ("dtype", c_int),
        ("rank", c_int),
        ("dims", Sizes),
        ("bounds", Sizes),
        ("dim_names", Names),
        ("count", c_int64),
        ("is_constant", c_bool),
    )


Values = POINTER(POINTER(nt_value))


class nt_node(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("index", c_size_t),
        ("op", c_char_p),
        ("is_foreign", c_bool),
        ("inputs", Values),
        ("n_inputs", c_size_t),
        ("outputs", Values),
        ("n_outputs", c_size_t),
        ("attrs", POINTER(nt_attr)),
        ("n_attrs", c_size_t),
    )


class nt_graph(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("host", c_void_p),
        ("nodes", POINTER(POINTER(nt_node))),
        ("n_nodes", c_size_t),
        ("values", Values),
        ("n_values", c_size_t),
        ("inputs", Values),
        ("n_inputs", c_size_t),
        ("outputs", Values),
        ("n_outputs", c_size_t),
    )


class nt_offer(Structure):
    _fields_ = (("struct_size", c_size_t), ("host", c_void_p), ("graph", POINTER(nt_graph)))


class nt_call(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("host", c_void_p),
        ("graph", POINTER(nt_graph)),
        ("inputs", POINTER(POINTER(nt_view))),
        ("outputs", POINTER(POINTER(nt_view))),
    )


Supports = CFUNCTYPE(c_int, c_void_p, POINTER(nt_offer))
Compile = CFUNCTYPE(c_int, c_void_p, POINTER(nt_graph), POINTER(c_void_p))
Run = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(nt_call))
Release = CFUNCTYPE(None, c_void_p, c_void_p)
Destroy = CFUNCTYPE(None, c_void_p)


class nt_backend_vtable(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("core_version", c_uint32),
        ("name", c_char_p),
        ("flags", c_uint64),
        ("supports", Supports),
        ("compile", Compile),
        ("run", Run),
        ("release", Release),
        ("prepare", c_void_p),
        ("release_plan", c_void_p),
        ("destroy", Destroy),
    )
