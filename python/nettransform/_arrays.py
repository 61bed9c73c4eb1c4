"""Between NumPy's arrays and the library's tensors."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nettransform._c import Handle, decode, lib
from nettransform._errors import ArgumentError, UnsupportedError
from nettransform._structs import array_of, nt_quantization, nt_string, nt_view, sized

Array = NDArray[Any]

UNDEFINED, STRING, SEQUENCE, OPTIONAL = 0, 8, 256, 257

# In the order of nt_dtype. From bfloat16 on they come from the package ml_dtypes.
_NAMES = (
    *("", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "object", "bool", "float16"),
    *(
        "float64",
        "uint32",
        "uint64",
        "complex64",
        "complex128",
        "bfloat16",
        "float8_e4m3fn",
        "float8_e4m3fnuz",
    ),
    *("float8_e5m2", "float8_e5m2fnuz", "uint4", "int4", "float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2"),
)
_FIRST_FROM_ML_DTYPES = _NAMES.index("bfloat16")
_PACKED_BITS = {_NAMES.index(name): 4 for name in ("uint4", "int4", "float4_e2m1fn")}
_PACKED_BITS.update({_NAMES.index(name): 2 for name in ("uint2", "int2")})


@dataclass(frozen=True)
class Quantized:
    """Stands for (data - zero_point) * scale. Lists have an item for each slice along `axis`."""

    data: Array
    scale: float | Sequence[float]
    zero_point: int | Sequence[int]
    axis: int = 0


@cache
def numpy_dtype(number: int) -> np.dtype[Any]:
    if number < _FIRST_FROM_ML_DTYPES:
        return np.dtype(_NAMES[number])
    try:
        import ml_dtypes
    except ImportError as error:
        raise UnsupportedError(f"NumPy has no {_NAMES[number]}; install the package ml_dtypes") from error
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _NAMES[number]))
    return dtype


def dtype_if_any(number: int) -> np.dtype[Any] | None:
    try:
        return numpy_dtype(number) if UNDEFINED < number < len(_NAMES) else None
    except UnsupportedError:
        return None


@cache
def _number_of(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "OSUT":
        return STRING
    if dtype.name not in _NAMES:
        raise ArgumentError(f"the library has no type for NumPy's {dtype}")
    return _NAMES.index(dtype.name)


def dtype_number(dtype: DTypeLike) -> int:
    return _number_of(np.dtype(dtype))


class Tensor:
    """A tensor of the library's, with the array that it may be lying on."""

    __slots__ = ("array", "handle")

    def __init__(self, create: Any, *arguments: object, array: Array | None = None) -> None:
        self.handle, self.array = Handle.made_by(create, lib.nt_tensor_release, *arguments), array


def _pack(array: Array, bits: int) -> Array:
    """Types under 8 bits have a byte for each element in NumPy, and share bytes in the library."""
    codes = np.zeros(-(-array.size * bits // 8) * (8 // bits), np.uint8)
    codes[: array.size] = array.reshape(-1).view(np.uint8) & (2**bits - 1)
    shifted = codes.reshape(-1, 8 // bits) << np.arange(0, 8, bits, dtype=np.uint8)
    return np.asarray(shifted.sum(axis=1, dtype=np.uint8))


def _unpack(data: Array, bits: int, count: int) -> Array:
    codes = data[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return np.asarray(codes.reshape(-1)[:count], np.uint8)


def _string_tensor(context: Handle, array: Array) -> Tensor:
    tensor = Tensor(lib.nt_tensor_create, context, STRING, array.ndim, array_of(ctypes.c_int64, array.shape))
    for index, item in enumerate(array.flat):
        if not isinstance(item, (str, bytes)):
            raise ArgumentError(f"an array of objects must hold str or bytes, not {type(item).__name__}")
        data = item.encode(errors="surrogateescape") if isinstance(item, str) else bytes(item)
        lib.nt_tensor_set_string(tensor.handle, index, data, len(data))
    return tensor


def _plain_tensor(context: Handle, array: Array, must_copy: bool) -> Tensor:
    number = _number_of(array.dtype)
    if number == STRING:
        return _string_tensor(context, array)
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    data = _pack(array, _PACKED_BITS[number]) if number in _PACKED_BITS else array
    shape = (context, number, array.ndim, array_of(ctypes.c_int64, array.shape))
    if not must_copy:
        return Tensor(lib.nt_tensor_wrap, *shape, data.ctypes.data, array=data)
    tensor = Tensor(lib.nt_tensor_create, *shape)
    ctypes.memmove(lib.nt_tensor_view(tensor.handle).contents.data, data.ctypes.data, data.nbytes)
    return tensor


def _quantize(tensor: Tensor, value: Quantized) -> None:
    scales, zero_points = np.ravel(value.scale).tolist(), np.ravel(value.zero_point).tolist()
    if len(scales) != len(zero_points):
        raise ArgumentError(f"there are {len(scales)} scales, but {len(zero_points)} zero points")
    pairs = {"scales": array_of(ctypes.c_float, scales), "zero_points": array_of(ctypes.c_int32, zero_points)}
    quantization = sized(nt_quantization, count=len(scales), axis=value.axis, **pairs)
    lib.nt_tensor_set_quantization(tensor.handle, ctypes.byref(quantization))


def _as_array(value: object, number: int) -> Array:
    """An array keeps its type. Python's own numbers take the expected one, if no fraction is lost."""
    array = np.asarray(value)
    expected = dtype_if_any(number)
    if isinstance(value, (np.ndarray, np.generic)) or expected is None or number == STRING:
        return array
    is_plain = isinstance(value, (list, tuple, int, float))
    if not is_plain or (
        array.size > 0 and array.dtype.kind not in ("biu" if expected.kind in "biu" else "biufc")
    ):
        return array
    converted = array.astype(expected)
    if expected.kind in "biu" and not np.array_equal(converted, array):
        raise ArgumentError(f"a number doesn't fit {expected}")
    return converted


def to_tensor(context: Handle, value: Any, types: Sequence[int] = (), *, must_copy: bool = False) -> Tensor:
    """`types` are what is expected of it: its nt_dtype, and then that of a container's items."""
    number = types[0] if types else UNDEFINED
    if number == OPTIONAL:
        item = None if value is None else to_tensor(context, value, types[1:])
        return Tensor(lib.nt_tensor_create_optional, context, item.handle if item else None)
    if number == SEQUENCE:
        items = [to_tensor(context, item, types[1:]) for item in value]
        addresses = array_of(ctypes.c_void_p, [item.handle.address for item in items])
        return Tensor(lib.nt_tensor_create_sequence, context, addresses, len(items))
    if not isinstance(value, Quantized):
        return _plain_tensor(context, _as_array(value, number), must_copy)
    tensor = _plain_tensor(context, np.asarray(value.data), must_copy)
    _quantize(tensor, value)
    return tensor


class _Memory:
    """What an array on the library's memory has for its base."""

    def __init__(self, address: int, size: int, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, False),
        }


def read_string(string: nt_string) -> str:
    return decode(ctypes.string_at(string.data, string.size))


def array_at(address: int, number: int, shape: Sequence[int], owner: object) -> Array:
    """On that memory, which `owner` keeps alive; or with None for an owner, a copy."""
    count = math.prod(shape)
    if number == STRING:
        strings = ctypes.cast(address, ctypes.POINTER(nt_string))
        return np.array([read_string(strings[i]) for i in range(count)], object).reshape(shape)
    dtype = numpy_dtype(number)
    if count == 0:
        return np.empty(shape, dtype)
    bits = _PACKED_BITS.get(number, 8 * dtype.itemsize)
    data = np.asarray(_Memory(address, -(-count * bits // 8), owner))
    if bits < 8:
        data = _unpack(data, bits, count)
    return (data.copy() if owner is None else data).view(dtype).reshape(shape)


def from_view(view: nt_view, owner: object) -> Array:
    return array_at(view.data, view.dtype, view.dims[: view.rank], owner)


def write_view(view: nt_view, array: Array) -> None:
    """The array has the view's type and shape."""
    data = np.ascontiguousarray(array)
    if view.dtype in _PACKED_BITS:
        data = _pack(data, _PACKED_BITS[view.dtype])
    ctypes.memmove(view.data, data.ctypes.data, data.nbytes)


def from_tensor(tensor: Handle | int, owner: Handle | None) -> Any:
    view = lib.nt_tensor_view(tensor).contents
    if view.dtype in (SEQUENCE, OPTIONAL):
        items = [
            from_tensor(lib.nt_tensor_item(tensor, i), None) for i in range(view.count)
        ]  # they are shared
        return items if view.dtype == SEQUENCE else next(iter(items), None)
    array = from_view(view, owner)
    if not view.quantization:
        return array
    pairs = view.quantization.contents
    if pairs.count == 1:
        return Quantized(array, pairs.scales[0], pairs.zero_points[0])
    return Quantized(array, pairs.scales[: pairs.count], pairs.zero_points[: pairs.count], pairs.axis)
