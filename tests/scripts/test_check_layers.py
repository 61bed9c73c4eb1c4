import pytest

from check_layers import check_tree

HEADERS = [
    "include/nettransform/net.h",
    "lib/base/arena.h",
    "lib/ir/model.h",
    "lib/formats/onnx.proto",
    "passes/cut.h",
    "lib/runtime/plan.h",
    "backends/cpu/cpu.h",
    "backends/cpu/gemm.h",
    "tools/flags.h",
    "tests/support/suite.h",
]


def faults(root, source, line):
    for name, text in {**dict.fromkeys(HEADERS, ""), source: f"/* a file */\n{line}\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return check_tree(root)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("lib/ir/a.c", '#include "base/arena.h"'),
        ("lib/ir/a.c", '#include "model.h"'),
        ("lib/base/a.c", "#include <stdio.h>"),
        ("lib/runtime/a.c", '#include "passes/cut.h"'),
        ("lib/api/a.c", '#include "backends/cpu/cpu.h"'),
        ("backends/cpu/x86/a.c", '#include "backends/cpu/gemm.h"'),
        ("tools/a.c", "#include <nettransform/net.h>"),
    ],
)
def test_allowed(tmp_path, source, line):
    assert faults(tmp_path, source, line) == []


@pytest.mark.parametrize(
    ("source", "line", "header"),
    [
        ("lib/base/a.c", '#include "ir/model.h"', "lib/ir/model.h"),
        ("lib/base/a.h", '  #  include "../ir/model.h"', "lib/ir/model.h"),
        ("lib/base/a.c", "#include <lib/ir/model.h>", "lib/ir/model.h"),
        ("lib/ir/a.c", '#include "formats/onnx.pb-c.h"', "lib/formats/onnx.proto"),
        ("lib/ir/a.c", '#include "tests/support/suite.h"', "tests/support/suite.h"),
        ("passes/a.c", '#include "runtime/plan.h"', "lib/runtime/plan.h"),
        ("include/nettransform/a.h", '#include "base/arena.h"', "lib/base/arena.h"),
        ("lib/runtime/a.c", '#include "backends/cpu/cpu.h"', "backends/cpu/cpu.h"),
        ("lib/api/a.c", '#include "backends/cpu/gemm.h"', "backends/cpu/gemm.h"),
        ("backends/cpu/a.c", '#include "base/arena.h"', "lib/base/arena.h"),
        ("backends/other/a.c", '#include "../cpu/gemm.h"', "backends/cpu/gemm.h"),
        ("tools/a.c", '#include "ir/model.h"', "lib/ir/model.h"),
        ("examples/a.c", '#include "tools/flags.h"', "tools/flags.h"),
    ],
)
def test_forbidden(tmp_path, source, line, header):
    (fault,) = faults(tmp_path, source, line)
    assert fault.startswith(f"{source}:2: ")
    assert fault.endswith(f"may not include {header}")


def test_a_new_folder_must_be_given_a_place(tmp_path):
    assert faults(tmp_path, "lib/extra/a.c", "") == ["lib/extra/a.c: lib/extra is not a known layer"]
