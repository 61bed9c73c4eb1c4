"""The `nettransform` command, which is a program of its own inside the package."""

import os
import signal
import sys

from nettransform._c import LIBRARY_FOLDER


def main() -> None:
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execv(LIBRARY_FOLDER / "bin" / "nettransform", ["nettransform", *sys.argv[1:]])


if __name__ == "__main__":
    main()
