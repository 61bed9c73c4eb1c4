"""Calls each function that returns a status with nothing but zeros: call_with_nulls.py LIBRARY HEADER..."""

import ctypes
import re
import sys
from pathlib import Path

NT_ERR_ARGUMENT = 1
GIVES_ITS_ARGUMENT_BACK = {"nt_custom_fail"}


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    headers = "".join(Path(path).read_text(encoding="utf-8") for path in sys.argv[2:])
    functions = re.findall(r"^NT_API nt_status (\w+)\(([^;]*)\);", headers, re.MULTILINE)
    wrong = [
        name
        for name, parameters in functions
        if name not in GIVES_ITS_ARGUMENT_BACK
        and library[name](*[None] * (parameters.count(",") + 1)) != NT_ERR_ARGUMENT
    ]
    if wrong or not functions:
        sys.exit(f"of {len(functions)} functions, these did not give NT_ERR_ARGUMENT: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
