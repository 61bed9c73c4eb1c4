"""An exception for each nt_status. Its text is the library's message."""

from __future__ import annotations


class Error(Exception):
    """The base of the others. `status` is the number of the nt_status."""

    status = 0


class ArgumentError(Error, ValueError):
    """The call itself is wrong: a bad option, or an input that doesn't fit."""

    status = 1


class OutOfMemoryError(Error, MemoryError):
    """On the host or on a device."""

    status = 2


class FileError(Error, OSError):
    """A file could not be read or written."""

    status = 3


class FormatError(Error, ValueError):
    """A file is damaged, or is not what it should be."""

    status = 4


class GraphError(Error, ValueError):
    """The net is malformed."""

    status = 5


class ShapeError(Error, ValueError):
    """Shapes or element types don't agree."""

    status = 6


class UnsupportedError(Error):
    """It is valid, but not something that the library or a backend does."""

    status = 7


class NotFoundError(Error, LookupError):
    """No tensor, option or backend has that name."""

    status = 8


class DataError(Error, ValueError):
    """A tensor holds a bad value, such as an index out of range."""

    status = 9


class BackendError(Error):
    """A backend or its device failed."""

    status = 10


class RunTimeoutError(Error, TimeoutError):
    """A run took longer than its timeout."""

    status = 11


class CancelledError(Error):
    """The call was stopped."""

    status = 12


BY_STATUS: dict[int, type[Error]] = {kind.status: kind for kind in Error.__subclasses__()}
