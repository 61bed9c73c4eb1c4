"""The context: backends, threads and default options."""

from __future__ import annotations

import ctypes
import logging
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Optional, Union

from nettransform._c import Handle, decode, encode, lib
from nettransform._errors import ArgumentError
from nettransform._structs import Log, nt_context_config, sized

FilePath = Union[str, "os.PathLike[str]"]
OptionValue = Union[str, int, bool, "os.PathLike[str]", Sequence[Union[str, int]], None]
Options = Optional[Mapping[str, OptionValue]]

_OPTION_VALUE_SIZE = 4096
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING)


def _log(_: object, level: int, message: bytes) -> None:
    logging.getLogger("nettransform").log(_LEVELS[level], "%s", message.decode(errors="replace"))


_LOG = Log(_log)


def _option_text(value: OptionValue) -> bytes | None:
    if value is None:
        return None
    if isinstance(value, (str, os.PathLike)):
        return encode(os.fspath(value))
    if not isinstance(value, Sequence):
        return encode(str(int(value) if isinstance(value, bool) else value))
    for item in value:
        if "," in str(item):
            raise ArgumentError(f"{item!r} holds a comma, so it can't be an item of an option")
    return encode(",".join(map(str, value)))


class Context:
    """Most programs need only the default one. The library logs to the logger "nettransform"."""

    def __init__(self) -> None:
        config = sized(nt_context_config, log=_LOG)
        self._handle = Handle.made_by(lib.nt_context_create, lib.nt_context_release, ctypes.byref(config))

    def set_option(self, key: str, value: OptionValue) -> None:
        """Sets the default for later loads, transforms and predictors. None restores the built-in one."""
        lib.nt_context_set_option(self._handle, encode(key), _option_text(value))

    def get_option(self, key: str) -> str:
        buffer = ctypes.create_string_buffer(16 * _OPTION_VALUE_SIZE)
        lib.nt_context_get_option(self._handle, encode(key), buffer, len(buffer))
        return decode(buffer.value)

    def load_plugin(
        self, name_or_path: FilePath, arguments: Options = None, *, name: str | None = None
    ) -> None:
        """Adds the backends of a plug-in, such as "opencl". `name` renames them."""
        pairs = [f"{key}={decode(_option_text(value) or b'')}" for key, value in (arguments or {}).items()]
        lib.nt_plugin_load(
            self._handle, _option_text(name_or_path), _option_text(pairs or None), _option_text(name)
        )


def make_options(context: Context, options: Options) -> Handle:
    handle = Handle.made_by(lib.nt_options_create, lib.nt_options_release, context._handle)
    for key, value in (options or {}).items():
        lib.nt_options_set(handle, encode(key), _option_text(value))
    return handle


_default: Context | None = None
_default_lock = threading.Lock()


def default_context() -> Context:
    """The one that is used where none is given."""
    global _default
    with _default_lock:
        _default = _default or Context()
        return _default


def set_option(key: str, value: OptionValue) -> None:
    """`Context.set_option`, on the default context."""
    default_context().set_option(key, value)


def get_option(key: str) -> str:
    """`Context.get_option`, on the default context."""
    return default_context().get_option(key)


def load_plugin(name_or_path: FilePath, arguments: Options = None, *, name: str | None = None) -> None:
    """`Context.load_plugin`, on the default context."""
    default_context().load_plugin(name_or_path, arguments, name=name)
