"""Loading, transforming and running from Python."""

import copy
import ctypes
import gc
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from python_case import DIGITS, EXPECTED, IMAGES, ROOT

import nettransform as nt
from nettransform import _structs

FOREVER = """
g (int64 n) => (float y) {
    start = Constant<value = float {0}>()
    y = Loop(n, , start) <body = b (int64 i, bool go, float x) => (bool more, float z) {
        more = Identity(go)
        z = Neg(x)
    }>
}"""


def predictor_for(graph):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    return nt.Predictor(nt.load(model))


def check_digits(predictor):
    outputs = predictor.run({"image": IMAGES})
    assert outputs["digit"].tolist() == EXPECTED["digit"]
    np.testing.assert_allclose(outputs["confidence"].ravel(), EXPECTED["confidence"], rtol=1e-5)


@pytest.mark.parametrize("source", [DIGITS, str(DIGITS), DIGITS.read_bytes(), onnx.load(DIGITS)], ids=type)
def test_a_model_comes_in_any_form(source):
    net = nt.load(source)
    assert net.format == "onnx"
    check_digits(nt.Predictor(net))


def test_the_report_and_the_ports():
    net = nt.load(DIGITS)
    report = nt.transform(
        net, shapes={"image": ("n", 1, 8, 6)}, bounds={"n": 8}, blocklist=["Tanh", np.int64(0)]
    )
    assert [(op.net_pos, op.type, op.partition) for op in report.host_ops] == [
        (0, "Conv", None),
        (5, "Tanh", None),
    ]
    assert "blocklist" in report.host_ops[1].reason
    assert report.partitions[0].ops == [1, 2, 3, 4]
    assert [op.net_pos for op in report.ops] == list(range(10))
    assert report.blockers[0].type == "Tanh"
    assert report.to_dot().startswith("digraph")

    predictor = nt.Predictor(net, {"threads": 1})
    assert predictor.inputs == (nt.Port("image", np.dtype("float32"), ("n", 1, 8, 6)),)
    assert predictor.report().warnings == []
    check_digits(predictor)
    with pytest.raises(nt.ArgumentError, match="'n' is at most 8"):
        predictor.run([np.concatenate([IMAGES, IMAGES])])


def test_a_cut_is_saved_and_a_net_exported(tmp_path):
    net = nt.load(DIGITS)
    nt.transform(net, blocklist="Tanh")
    net.save(tmp_path / "a cut é.onnx")
    net.export_onnx(tmp_path / "whole.onnx")
    assert len(onnx.load(tmp_path / "a cut é.onnx").functions) == 2
    for path in tmp_path.iterdir():
        check_digits(nt.Predictor(nt.load(path)))


def test_options():
    context = nt.Context()
    for value, text in [(True, "1"), (False, "0"), (None, "0"), (np.int64(1), "1")]:
        context.set_option("strict_compile", value)
        assert context.get_option("strict_compile") == text
    context.set_option("shape_buckets", [1, 8])
    assert context.get_option("shape_buckets") == "1,8"
    assert nt.get_option("shape_buckets") == ""
    assert nt.transform(nt.load(DIGITS), options={"min_ops": 11}).partitions == []


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: nt.load("no such.onnx"), OSError, "no such.onnx"),
        (lambda: nt.load(b"<html></html>"), nt.FormatError, "HTML"),
        (lambda: nt.load(f"{DIGITS}\0"), ValueError, "NUL"),
        (lambda: nt.load(5), TypeError, "not int"),
        (lambda: nt.set_option("threads", "many"), nt.ArgumentError, "threads"),
        (lambda: nt.get_option("nothing"), LookupError, "nothing"),
        (lambda: nt.load_plugin("nothing"), nt.NotFoundError, "no plug-in 'nothing'"),
        (lambda: nt.transform(nt.load(DIGITS), {"image": (1, 2)}), nt.Error, "image"),
        (lambda: nt.transform(nt.load(DIGITS), {"image": "1,2"}), TypeError, "list of sizes"),
        (lambda: nt.transform(nt.load(DIGITS), bounds={"batch": 2**64 + 1}), ValueError, "64 bits"),
        (lambda: nt.transform(nt.load(DIGITS), blocklist=[1.5]), ValueError, "positions and op types"),
        (lambda: nt.Predictor(nt.load(DIGITS)).run({}), ValueError, "input 'image' is missing"),
        (lambda: nt.Predictor(nt.load(DIGITS)).run(IMAGES), ValueError, "give a dict"),
        (lambda: nt.Predictor(nt.load(DIGITS)).run([IMAGES], ["nothing"]), ValueError, "no output 'nothing'"),
        (
            lambda: nt.Predictor(nt.load(DIGITS)).run([IMAGES.astype(float)]),
            ValueError,
            "float64, but must be float32",
        ),
        (lambda: nt.Predictor(nt.load(DIGITS)).run([None]), ValueError, "input 'image'"),
        (lambda: copy.deepcopy(nt.Predictor(nt.load(DIGITS))), TypeError, "can't be copied"),
    ],
)
def test_an_error_carries_its_cause(call, kind, words):
    with pytest.raises(kind, match=re.escape(words)):
        call()


def test_any_layout_of_an_array_gives_the_same_answer():
    predictor = predictor_for("g (float[n, k] x) => (float[n, k] y) { y = Neg(x) }")
    plain = np.arange(12, dtype=np.float32).reshape(3, 4)
    misaligned = np.frombuffer(b"\0" + plain.tobytes(), np.float32, offset=1).reshape(3, 4)
    for x in plain.T, plain[::-1, ::2], plain.astype(">f4"), misaligned, plain[:0], plain.tolist():
        np.testing.assert_array_equal(predictor.run([x])["y"], -np.asarray(x, np.float32), strict=True)


def test_pythons_own_numbers_take_the_inputs_type_if_nothing_is_lost():
    predictor = predictor_for("g (uint8[n] x) => (uint8[n] y) { y = Identity(x) }")
    assert predictor.run([[1, 255]])["y"].tolist() == [1, 255]
    for numbers in [256], [-1], [0.5]:
        with pytest.raises(nt.ArgumentError, match="input 'x'"):
            predictor.run([numbers])


def test_nothing_is_copied():
    """If the input were a copy, the library couldn't see that it overlaps the output."""
    predictor = predictor_for("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    memory = np.arange(8, dtype=np.float32)
    with pytest.raises(nt.ArgumentError, match="overlap"):
        predictor.run([memory[:4]], out={"y": memory[2:]})
    result = predictor.run([memory[:3]], out={"y": memory[4:]})["y"]
    assert memory.tolist() == [0, 1, 2, 3, 0, -1, -2, 7]
    assert result.shape == (3,)
    assert np.shares_memory(result, memory)
    with pytest.raises(nt.ArgumentError, match="writable, C-contiguous"):
        predictor.run([np.zeros(2, np.float32)], out={"y": memory[::2]})


def test_a_result_outlives_all_that_made_it():
    result = nt.Predictor(nt.load(DIGITS, context=nt.Context())).run([IMAGES], ["digit"])["digit"][2:]
    gc.collect()
    check_digits(nt.Predictor(nt.load(DIGITS)))
    assert not result.flags.owndata
    assert result.tolist() == EXPECTED["digit"][2:]


def test_memory_is_given_back():
    def resident_mib():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20

    predictor = predictor_for("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    x = np.ones(1 << 22, np.float32)
    before = resident_mib()
    for _ in range(60):
        predictor.run([x])
    assert resident_mib() - before < 200  # of the 960 that the results add up to


def test_other_threads_go_on_during_a_run_and_a_timeout_ends_it():
    predictor = predictor_for(FOREVER)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # so a thread keeps the GIL until it lets go of it
    try:
        has_begun, errors = threading.Event(), []

        def run():
            has_begun.set()
            with pytest.raises(TimeoutError) as caught:
                predictor.run({"n": 2**62}, timeout=1)
            errors.append(caught.value)

        thread = threading.Thread(target=run)
        thread.start()
        has_begun.wait()
        thread.join(0.1)
        assert errors == []
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert "timeout" in str(errors[0])


def test_threads_share_a_predictor():
    predictor = nt.Predictor(nt.load(DIGITS))
    with ThreadPoolExecutor(8) as pool:
        digits = pool.map(lambda i: predictor.run([IMAGES[i % 8 :]])["digit"].tolist(), range(200))
    assert list(digits) == [EXPECTED["digit"][i % 8 :] for i in range(200)]


def test_the_command_and_the_plug_ins_come_with_it():
    command = [sys.executable, "-m", "nettransform"]
    assert subprocess.check_output([*command, "--version"], text=True) == f"nettransform {nt.__version__}\n"
    assert subprocess.run([*command, "run"], capture_output=True, check=False).returncode == 2
    context = nt.Context()
    context.load_plugin("onnxifi", {"library": nt.onnxifi.library_path()}, name="foreign")
    net = nt.load(DIGITS, context=context)
    assert {partition.backend for partition in nt.transform(net, bounds={"batch": 8}).partitions} == {
        "foreign"
    }
    check_digits(nt.Predictor(net))


def test_the_structs_are_those_of_the_headers(tmp_path):
    checks = ["#include <nettransform/nettransform.h>"]
    for name, kind in vars(_structs).items():
        for member, member_type in kind._fields_ if name.startswith("nt_") else ():
            own = "i" if member_type is _structs.AttrValue else member
            checks.append(f'_Static_assert(offsetof({name}, {own}) == {getattr(kind, member).offset}, "");')
            checks.append(
                f'_Static_assert(sizeof((({name} *)0)->{own}) == {ctypes.sizeof(member_type)}, "");'
            )
    checks += [
        f'_Static_assert(sizeof({name}) == {ctypes.sizeof(getattr(_structs, name))}, "");'
        for name in ("nt_attr", "nt_binding", "nt_string")
    ]
    assert len(checks) > 100
    (tmp_path / "check.c").write_text("\n".join(checks))
    subprocess.run(["cc", "-fsyntax-only", "-I", nt.get_include(), tmp_path / "check.c"], check=True)


def test_the_manuals_code_runs():
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.MULTILINE | re.DOTALL
    )
    script = "\n".join(block for block in blocks if "caffe2" not in block)
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "examples", check=True)


def test_the_readmes_code_runs():
    (block,) = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL
    )
    before = "import numpy\npixels = numpy.load('digits_input.npy')\n"
    after = "assert outputs['digit'].tolist() == [3, 1, 4, 1, 5, 9, 2, 6]"
    script = before + block.replace("model.onnx", "digits.onnx") + after
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "examples", check=True)
