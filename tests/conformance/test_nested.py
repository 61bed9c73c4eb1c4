"""Control flow and model-local functions give ONNX Runtime's answers: whole, cut apart, and as saved cuts."""

import numpy as np
import onnx
import pytest
from onnx import helper, parser

import harness
from cuts import Case, check_one_predictor, draw_blocklist
from models import onnx_runtime
from saved_onnx import check_saved_cut

HEADER = '<ir_version: 10, opset_import: ["": 21, "mine": 1]>'
FUNCTION = '<domain: "mine", opset_import: ["": 21, "mine": 1]>'


def rows(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 2), np.float32)


def save(text, folder):
    model = parser.parse_model(HEADER + text.replace("FUNCTION", FUNCTION)) if isinstance(text, str) else text
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def check(text, all_inputs, folder):
    """Returns the report of the cut with no blocklist."""
    path = save(text, folder)
    cases = [Case(inputs, onnx_runtime.run(path, inputs)) for inputs in all_inputs]
    check_one_predictor(path, cases, "--as-saved")
    check_one_predictor(path, cases, "--option", "reference=1")
    report = check_saved_cut(path, cases)
    for seed in range(3):
        check_saved_cut(path, cases, *draw_blocklist(report["ops"], 0.3, seed))
    return report


def host_types(report):
    return sorted(op["type"] for op in report["host_ops"] if op["reason"] != "folded")


def test_values_and_weights_are_captured_at_any_depth(tmp_path):
    text = """
    g (float[n, 2] x, bool p, int64 trips) => (float[n, 2] y) <float[2] w = {0.5, -1.5}> {
        a = Tanh(x)
        b = If(p) <
            then_branch = t () => (float[n, 2] looped) {
                looped = Loop(trips, "", x) <body = l (int64 i, bool go, float[n, 2] v)
                        => (bool more, float[n, 2] next) <float k = {3}> {
                    more = Identity(go)
                    s = Mul(v, w)
                    u = Add(s, a)
                    next = Div(u, k)
                }>
            },
            else_branch = e () => (float[n, 2] s) { s = Neg(a) }>
        y = Relu(b)
    }"""
    runs = [(3, True, 2), (1, False, 5), (2, True, 0), (0, True, 1)]
    report = check(
        text, [{"x": rows(n), "p": np.array(p), "trips": np.array(t)} for n, p, t in runs], tmp_path
    )
    assert host_types(report) == ["If", "Loop"]


def test_a_loop_may_grow_a_value_stack_results_and_stop_early(tmp_path):
    text = """
    g (float[n, 2] x, int64 limit, bool start) => (float[a, 2] y, float[b] z) {
        grown, sums = Loop("", start, x) <body = l (int64 i, bool go, float[r, 2] v)
                => (bool more, float[s, 2] next, float sum) {
            next = Concat<axis = 0>(v, x)
            sum = ReduceSum<keepdims = 0>(next)
            more = Less(i, limit)
        }>
        y = Tanh(grown)
        z = Abs(sums)
    }"""
    runs = [(1, 3, True), (2, 0, True), (2, 3, False)]
    report = check(
        text, [{"x": rows(n), "limit": np.array(m), "start": np.array(s)} for n, m, s in runs], tmp_path
    )
    assert host_types(report) == ["Loop"]


def test_carried_values_may_swap(tmp_path):
    text = """
    g (float[n, 2] x, float[n, 2] z, int64 trips) => (float[n, 2] p, float[n, 2] q) {
        p, q = Loop(trips, "", x, z) <body = l (int64 i, bool go, float[n, 2] a, float[n, 2] b)
                => (bool more, float[n, 2] c, float[n, 2] d) {
            more = Identity(go)
            c = Identity(b)
            d = Add(a, b)
        }>
    }"""
    check(text, [{"x": rows(2), "z": rows(2, 1), "trips": np.array(t)} for t in (0, 1, 4)], tmp_path)


@pytest.mark.parametrize("axes", [(0, 0), (1, -1), (-1, 1)])
@pytest.mark.parametrize("directions", [(0, 0), (1, 0), (0, 1)])
def test_scan_axes_and_directions(axes, directions, tmp_path):
    text = f"""
    g (float[2, 2] start, float[a, b, c] x) => (float[2, 2] last, float[d, e, f] all) {{
        last, all = Scan(start, x) <num_scan_inputs = 1,
            scan_input_axes = [{axes[0]}], scan_output_axes = [{axes[1]}],
            scan_input_directions = [{directions[0]}], scan_output_directions = [{directions[1]}],
            body = s (float[2, 2] state, float[2, 2] slice) => (float[2, 2] next, float[2, 2] shown) {{
                product = MatMul(state, slice)
                next = Tanh(product)
                shown = Sub(next, slice)
            }}>
    }}"""
    draws = [np.moveaxis(rows(2 * n).reshape(n, 2, 2), 0, axes[0]).copy() for n in (3, 1)]
    check(text, [{"start": rows(2, 1), "x": x} for x in draws], tmp_path)


def test_a_branch_may_be_wrong_for_the_shapes_that_do_not_take_it(tmp_path):
    text = """
    g (float[n, m] x) => (float[] y) <int64[1] one = {1}> {
        width = Shape<start = 1>(x)
        is_narrow = Equal(width, one)
        squeezed = If(is_narrow) <
            then_branch = t () => (float[n] a) { a = Squeeze(x, one) },
            else_branch = e () => (float[n, m] b) { b = Identity(x) }>
        y = Relu(squeezed)
    }"""
    model = parser.parse_model(HEADER + text)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    path = save(model, tmp_path)
    cases = [Case({"x": x}, onnx_runtime.run(path, {"x": x})) for x in (rows(3), rows(3)[:, :1].copy())]
    check_one_predictor(path, cases)
    harness.assert_all_close(harness.run(path, cases[0].inputs, "--shape", "x:3,2"), cases[0].expected)


def test_attributes_are_bound_by_name_or_take_their_default(tmp_path):
    text = """
    g (float[n, 2] x) => (float[n, 2] a, float[n, 2] b, float[n, 2] c, float[n, 2] d) {
        a = mine.Leak<slope = 0.5>(x)
        b = mine.Leak(x)
        c = mine.Outer<gain = 0.25, slope = 3.0>(x)
        d = mine.Bare(x)
    }
    FUNCTION Leak <slope: float = 2.0> (v) => (r) { r = LeakyRelu<alpha: float = @slope>(v) }
    FUNCTION Outer <gain, slope> (v) => (r) {
        t = mine.Leak<slope: float = @gain>(v)
        r = Elu<alpha: float = @slope>(t)
    }
    FUNCTION Bare <slope> (v) => (r) { r = LeakyRelu<alpha: float = @slope>(v) }"""
    report = check(text, [{"x": rows(3)}], tmp_path)
    assert (report["ops"], report["host_ops"]) == (5, [])


def test_operands_may_be_omitted_and_names_are_fresh_in_every_scope(tmp_path):
    text = """
    g (float[n, 2] t, bool F_t) => (float[n, 2] y, float[n, 2] k) <float top = {0.5}> {
        F_r, "" = mine.F(t, F_t)
        y, k = mine.F(F_r, F_t, top)
    }
    FUNCTION F (v, p, limit) => (r, other) {
        t = Clip(v, "", limit)
        other = Neg(t)
        r = If(p) <
            then_branch = yes () => (float[n, 2] y) <float k = {2}> { y = Mul(t, k) },
            else_branch = no () => (float[n, 2] y) { y = Sub(t, other) }>
    }"""
    plain = """
    g (float[n, 2] t, bool F_t) => (float[n, 2] y, float[n, 2] k) <float top = {0.5}> {
        twice = Add(t, t)
        clipped = Clip(twice, "", top)
        y = Add(clipped, clipped)
        k = Neg(clipped)
    }"""
    oracle = parser.parse_model(HEADER + plain).SerializeToString()
    all_inputs = [{"t": rows(3), "F_t": np.array(p)} for p in (True, False)]
    cases = [Case(inputs, onnx_runtime.run(oracle, inputs)) for inputs in all_inputs]
    path = save(text, tmp_path)
    check_one_predictor(path, cases, "--as-saved")
    check_saved_cut(path, cases, "--block-op", "Neg")


def test_overloads_are_told_apart(tmp_path):
    model = parser.parse_model(
        HEADER + "g (float[n, 2] x) => (float[n, 2] y) { a = mine.F(x) y = mine.F(a) }"
    )
    for node, kind in zip(model.graph.node, ("Abs", "Neg"), strict=True):
        node.overload = kind
        body = [helper.make_node(kind, ["v"], ["r"])]
        model.functions.append(
            helper.make_function("mine", "F", ["v"], ["r"], body, model.opset_import, overload=kind)
        )
    # ONNX Runtime 1.26 takes the last function of a name, whatever its overload.
    plain = parser.parse_model(HEADER + "g (float[n, 2] x) => (float[n, 2] y) { a = Abs(x) y = Neg(a) }")
    path = save(model, tmp_path)
    cases = [Case({"x": rows(3)}, onnx_runtime.run(plain.SerializeToString(), {"x": rows(3)}))]
    check_one_predictor(path, cases, "--as-saved")
    check_saved_cut(path, cases)


def test_an_output_of_a_function_may_be_its_input(tmp_path):
    text = """
    g (float[n, 2] x) => (float[n, 2] a, float[n, 2] b) { a, b = mine.F(x) }
    FUNCTION F (v) => (v, r) { r = Neg(v) }"""
    harness.assert_all_close(harness.run(save(text, tmp_path), {"x": rows(2)}), [rows(2), -rows(2)])


DOUBLING = "\n".join(
    f"FUNCTION F{i} (v) => (r) {{ t = mine.F{i + 1}(v) r = mine.F{i + 1}(t) }}" for i in range(40)
)


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        ("FUNCTION F0 (v) => (r) { r = mine.G(v) } FUNCTION G (v) => (r) { r = mine.F0(v) }", "recursive"),
        ("FUNCTION F0 (v) => (r) { r = Add(v, x) }", "undefined"),
        ("FUNCTION F0 () => (r) { r = Constant<value_float = 1.0>() }", "more inputs"),
        (DOUBLING, "more than 1000000 ops"),
    ],
    ids=["recursive", "captures", "arity", "exponential"],
)
def test_a_bad_function_is_refused(functions, words, tmp_path):
    path = save("g (float[n, 2] x) => (float[n, 2] y) { y = mine.F0(x) }" + functions, tmp_path)
    with pytest.raises(harness.CommandError, match=words):
        harness.transform(path)
