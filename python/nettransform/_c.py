"""The C library, through ctypes, which lets go of the GIL for each call. A call that fails raises."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from nettransform._errors import BY_STATUS, ArgumentError, Error
from nettransform._structs import nt_port, nt_view

LIBRARY_FOLDER = Path(__file__).parent / "lib"

lib: Any = ctypes.CDLL(str(LIBRARY_FOLDER / "libnettransform.so"))
support: Any = ctypes.CDLL(str(LIBRARY_FOLDER / "support.so"))

# Its member `cause` is what a backend in Python has raised during this thread's call.
callbacks = threading.local()


def get_include() -> str:
    """The folder that holds the C headers, to build a plug-in against."""
    return str(Path(__file__).parent / "include")


def encode(text: str) -> bytes:
    if "\0" in text:
        raise ArgumentError(f"{text!r} holds a NUL")
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _check(status: int, *_: object) -> int:
    cause = callbacks.__dict__.pop("cause", None)
    if status == 0:
        return status
    if cause is not None and not isinstance(cause, Exception):
        raise cause  # Ctrl-C, say
    raise BY_STATUS.get(status, Error)(lib.nt_last_error().decode(errors="replace")) from cause


_STATUS = object()
_P, _TEXT = c_void_p, c_char_p

# Each function's result, and then its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "last_error": (_TEXT,),
    "version": (_TEXT,),
    "context_create": (_STATUS, _P, _P),
    "context_set_option": (_STATUS, _P, _TEXT, _TEXT),
    "context_get_option": (_STATUS, _P, _TEXT, _P, c_size_t),
    "plugin_load": (_STATUS, _P, _TEXT, _TEXT, _TEXT),
    "backend_register": (_STATUS, _P, _P, _P),
    "options_create": (_STATUS, _P, _P),
    "options_set": (_STATUS, _P, _TEXT, _TEXT),
    "workspace_create": (_STATUS, _P, _P),
    "workspace_set": (_STATUS, _P, _TEXT, _P),
    "tensor_create": (_STATUS, _P, c_int, c_int, _P, _P),
    "tensor_wrap": (_STATUS, _P, c_int, c_int, _P, _P, _P),
    "tensor_create_sequence": (_STATUS, _P, _P, c_size_t, _P),
    "tensor_create_optional": (_STATUS, _P, _P, _P),
    "tensor_set_string": (_STATUS, _P, c_size_t, _P, c_size_t),
    "tensor_set_quantization": (_STATUS, _P, _P),
    "tensor_view": (POINTER(nt_view), _P),
    "tensor_item": (_P, _P, c_size_t),
    "net_load_from": (_STATUS, _P, _P, _P, _P, _P),
    "net_save": (_STATUS, _P, _P, _TEXT, _TEXT),
    "net_export_onnx": (_STATUS, _P, _P, _P, _P, _TEXT),
    "net_format": (c_int, _P),
    "net_each_op": (None, _P, _P, _P),
    "shape_hints_create": (_STATUS, _P, _P),
    "shape_hints_add": (_STATUS, _P, _TEXT, c_int, c_int, _P, _P),
    "shape_hints_add_bound_shape": (_STATUS, _P, _P),
    "shape_hints_load": (_STATUS, _P, _P),
    "shape_hints_bound": (_STATUS, _P, _TEXT, c_int64),
    "blocklist_create": (_STATUS, _P, _P),
    "blocklist_add_range": (_STATUS, _P, c_int64, c_int64),
    "blocklist_add_types": (_STATUS, _P, _TEXT),
    "transform_with": (_STATUS, _P, _P, _P, _P, _P, _P),
    "report_to_json": (_STATUS, _P, _P),
    "report_to_dot": (_STATUS, _P, _P),
    "report_free_text": (None, _P, _P),
    "predictor_create": (_STATUS, _P, _P, _P, _P),
    "predictor_report": (_STATUS, _P, _P),
    "predictor_input_at": (POINTER(nt_port), _P, c_size_t),
    "predictor_output_at": (POINTER(nt_port), _P, c_size_t),
    "predictor_run": (_STATUS, _P, _P, c_size_t, _P, c_size_t, _P),
}
_HANDLES = (
    "context",
    "options",
    "workspace",
    "tensor",
    "net",
    "shape_hints",
    "blocklist",
    "report",
    "predictor",
)


def _declare(function: Any, result: Any, *parameters: Any) -> None:
    function.argtypes = parameters
    function.restype = c_int if result is _STATUS else result
    if result is _STATUS:
        function.errcheck = _check


for _name, _signature in _SIGNATURES.items():
    _declare(getattr(lib, f"nt_{_name}"), *_signature)
for _name in _HANDLES:
    _declare(getattr(lib, f"nt_{_name}_release"), None, _P)
_declare(support.nt_python_set_message, None, _P, _TEXT)
_declare(support.nt_python_value_data, _STATUS, _P, _P, _P)
_declare(support.nt_python_value_data_done, None, _P, _P)

version: str = decode(lib.nt_version())


class Handle:
    """Owns one of the library's handles, and passes for it in a call."""

    __slots__ = ("_as_parameter_", "_release")

    def __init__(self, release: Callable[[c_void_p], None], address: int | None = None) -> None:
        self._as_parameter_, self._release = c_void_p(address), release

    @classmethod
    def made_by(
        cls, create: Callable[..., int], release: Callable[[c_void_p], None], *arguments: object
    ) -> Handle:
        """`create` takes the arguments, and then where to put the handle."""
        handle = cls(release)
        create(*arguments, ctypes.byref(handle._as_parameter_))
        return handle

    @property
    def address(self) -> int | None:
        return self._as_parameter_.value

    def __reduce__(self) -> str:
        raise TypeError(
            "nettransform's objects can't be copied or pickled; make them in the process that uses them"
        )

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():  # by then the callbacks of a release may be gone
            self._release(self._as_parameter_)


def as_int64(number: int, what: str) -> int:
    """ctypes would silently drop the high bits."""
    if not -(2**63) <= number < 2**63:
        raise ArgumentError(f"{what} is {number}, which doesn't fit 64 bits")
    return number
