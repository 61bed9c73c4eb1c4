"""Writes the kernels' text as C, each file as nt_cl_source_STEM. Arguments: OUTPUT.c OUTPUT.h FILE..."""

import sys
from pathlib import Path


def main(source: str, header: str, *files: str) -> None:
    definitions = [f'#include "{Path(header).name}"']
    declarations = []
    for path in map(Path, files):
        name = f"nt_cl_source_{path.stem}"
        text = f'#line 1 "{path.name}"\n' + path.read_text(encoding="ascii") + "\0"  # for build logs
        numbers = ",".join(str(ord(character)) for character in text)  # C limits a string's length
        definitions.append(f"const char {name}[] = {{{numbers}}};")
        declarations.append(f"extern const char {name}[];")
    Path(source).write_text("\n".join([*definitions, ""]), encoding="ascii")
    Path(header).write_text("\n".join([*declarations, ""]), encoding="ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
