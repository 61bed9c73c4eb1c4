"""Every op that can't be run is named at once."""

import numpy as np
import onnx.parser
import pytest

import harness

HEADER = '<ir_version: 10, opset_import: ["" : 21, "odd" : 1, "local" : 1]>'
SCATTERED = """
g (float[1,1,4] x, bool c) => (float[1,1,4] y, float[1,1,4] z) {
    [first] a = odd.Blur(x)
    b = odd.Blur(a)
    unused = odd.Idle(x)
    z = Relu<slope = 2.0>(x)
    d = If(c) <then_branch = t () => (float[1,1,4] u) { u = odd.Nested(x) },
               else_branch = e () => (float[1,1,4] v) { v = Neg(x) }>
    f = local.Call(d)
    y = Add(b, f)
}
<domain: "local", opset_import: ["" : 21, "odd" : 1]>
Call (p) => (q) { r = Neg(p)  q = odd.Inner(r) }
"""


def saved(text, folder):
    onnx.save(onnx.parser.parse_model(HEADER + text), folder / "m.onnx")
    return folder / "m.onnx"


def test_inspect_lists_them_all(tmp_path):
    path = saved(SCATTERED, tmp_path)
    harness.transform(path, "-o", tmp_path / "cut.onnx")
    wanted = {"odd::Blur": 2, "odd::Idle": 1, "odd::Inner": 1, "odd::Nested": 1, "Relu": 1}
    for model in (tmp_path / "cut.onnx", path):
        answer = harness.nettransform_json("inspect", model)
        found = {group["type"]: group for group in answer["unsupported_ops"]}
        assert {name: group["count"] for name, group in found.items()} == wanted
    assert "slope" in found["Relu"]["reason"]
    assert found["odd::Blur"]["first_name"] == "first"
    assert answer["op_types"] == {**wanted, "If": 1, "Neg": 2, "local::Call": 1, "Add": 1}
    assert "fault" not in answer
    text = harness.nettransform("inspect", path)
    assert "Unsupported ops (6):\n      2 odd::Blur: the library doesn't know this operator\n" in text


def test_a_run_names_each_type_that_it_needs(tmp_path):
    with pytest.raises(harness.CommandError) as raised:
        harness.run(saved(SCATTERED, tmp_path), {"x": np.zeros((1, 1, 4), np.float32), "c": np.array(True)})
    for name in ("Blur", "Relu", "Nested", "Inner"):
        assert raised.value.message.count(name) == 1
    assert "Idle" not in raised.value.message


def test_another_fault_hides_no_unknown_op(tmp_path):
    text = "g (float[2] a, float[3] b) => (float[2] y) { s = Add(a, b)  y = odd.Blur(s) }"
    answer = harness.nettransform_json("inspect", saved(text, tmp_path))
    assert [group["type"] for group in answer["unsupported_ops"]] == ["odd::Blur"]
    assert "Add" in answer["fault"]
