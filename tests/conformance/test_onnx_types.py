"""Strings, sequences and optionals, against ONNX Runtime or, where the two differ, ONNX's reference."""

import random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import harness
from test_onnx_node import MESSAGES, value_of

WORDS = np.array([["a", "", "née"], ["b\0c", "a", "long " * 40]], dtype=object)
X = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)


def model_of(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {text}')


def strings(*items):
    return np.array(items, dtype=object)


def message_of(kind, value):
    if kind == "optional_type":
        return numpy_helper.from_optional(value)
    return numpy_helper.from_list(value) if kind == "sequence_type" else numpy_helper.from_array(value)


def save(model, inputs, folder):
    onnx.save(model, folder / "model.onnx")
    for index, (port, value) in enumerate(zip(model.graph.input, inputs, strict=True)):
        message = message_of(port.type.WhichOneof("value"), value)
        (folder / f"input_{index}.pb").write_bytes(message.SerializeToString())
    return [folder / "model.onnx", "--input-dir", folder]


def run(model, inputs, folder, *flags):
    harness.nettransform(
        "run", *save(model, inputs, folder), "--output-dir", folder, "--output-format", "pb", *flags
    )
    kinds = [MESSAGES[port.type.WhichOneof("value")] for port in model.graph.output]
    return [
        value_of(kind.FromString((folder / f"output_{i}.pb").read_bytes())) for i, kind in enumerate(kinds)
    ]


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value if value is None else (value.shape, value.dtype.name, value.tolist())


def expected(model, inputs):
    feeds = dict(zip((port.name for port in model.graph.input), inputs, strict=True))
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


GROWING_LOOP = """(int64 n, float[?] x) => (seq(float[]) s, float[?] y) {
    empty = SequenceEmpty()
    last, s = Loop(n, "", x, empty) <body = b (int64 i, bool c, float[?] v, seq(float[]) t)
                                            => (bool d, float[?] w, seq(float[]) u) {
        d = Identity(c)  w = Concat<axis = 0>(v, x)  u = SequenceInsert(t, v) }>
    zero = Constant<value_int = 0>()  first = SequenceAt(s, zero)
    all = ConcatFromSequence<axis = 0>(s)  joined = Concat<axis = 0>(all, first, last)  y = Relu(joined) }"""

CASES = {
    "moves": (
        """(string[n,3] x) => (string[?] y, int64[2] shape, bool[?] same) <int64[2] at =
            {2, 0}, int64[1] flat = {-1}> {
            turned = Transpose(x)  picked = Gather<axis = 1>(x, at)  both = Concat<axis = 0>(picked, turned)
            line = Reshape(both, flat)  a = Constant<value_string = "a">()
            b = Constant<value_strings = ["b"]>()
            same = Equal(line, a)  y = Where(same, b, line)  shape = Shape(both) }""",
        [WORDS],
    ),
    "picks": (
        """(string[2,3] x) => (string[2,1] y, string[2,3] z, string[2,4] hot)
            <int64[2,1] at = {2, -3}, int64[2] lengths = {3, 2}, int64 depth = {4}, string[2] marks =
            {"-", "x"}> {
            y = GatherElements<axis = 1>(x, at)  z = ReverseSequence<batch_axis = 0, time_axis = 1>(x,
            lengths)
            hot = OneHot(lengths, depth, marks) }""",
        [WORDS],
    ),
    "string_weight": (
        """(int64[n] i) => (string[n] y) <string[2] w = {"no", "yes"}> { y = Gather(w, i) }""",
        [np.array([1, 0, 1])],
    ),
    "scan_of_strings": (
        """(string start, string[n] x) => (string end, string[n] y) {
            end, y = Scan(start, x) <num_scan_inputs = 1, body = b (string s, string e)
            => (string t, string u) {
                t = StringConcat(s, e)  u = Identity(t) }> }""",
        [np.array(">", dtype=object), WORDS[0]],
    ),
    "to_strings": (
        "(float[n] x, int64[m] i) => (string[n] y, string[m] z) { y = Cast<to = 8>(x)  z = Cast<to = 8>(i) }",
        [np.array([0.1, -2.5e20, 3, np.nan, -np.inf], np.float32), np.array([-(2**63), 2**53 + 1])],
    ),
    "from_strings": (
        """(string[n] x, string[m] i) => (double[n] y, int64[m] z) { y = Cast<to = 11>(x)
            z = Cast<to = 7>(i) }""",
        [strings("3.14", "1E8", "-iNf", "+INF"), strings("100.5", "-7", str(2**53 + 1))],
    ),
    "normalizer": (
        """(string[1,n] x) => (string[1,?] y) {
            y = StringNormalizer<case_change_action = "UPPER", locale = "C.UTF-8", stopwords = ["ÉTÉ",
            "a"]>(x) }""",
        [strings(["été", "A", "a b", "", "привет"])],
    ),
    "tfidf": (
        """(string[n,?] x) => (float[n,4] y) {
            y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 3, max_skip_count = 2,
                ngram_counts = [0, 2, 4], ngram_indexes = [1, 0, 3, 2], weights = [0.5, 2.0, 3.0, 4.0],
                pool_strings = ["a", "b", "a", "b", "b", "b", "a"]>(x) }""",
        [strings(list("abxbbaab"), list("bxbxaxxx"))],
    ),
    "uneven_parts": (
        """(float[n,4] x) => (seq(float[]) s, float[n,?] y) <int64 size = {3}, int64 back = {-1}> {
            s = SplitToSequence<axis = -1>(x, size)  last = SequenceAt(s, back)  t = SequenceErase(s)
            u = SequenceInsert(t, last, back)  y = ConcatFromSequence<axis = 1>(u) }""",
        [X],
    ),
    "stack": (
        "(seq(float[]) s) => (float[?,?,?] y) { y = ConcatFromSequence<axis = -2, new_axis = 1>(s) }",
        [[X, -X]],
    ),
    "items_of_any_rank": (
        """(seq(float[]) s) => (seq(float[]) t) <float two = {2}> {
            t = SequenceMap(s) <body = b (float[] v) => (float[] w) { w = Mul(v, two) }> }""",
        [[X, X[0], X[:0], X.reshape(2, 3, 2)]],
    ),
    "growing_loop": (GROWING_LOOP, [np.array(4), X[1]]),
    "optional": (
        """(float[3,4] x) => (optional(float[3,4]) y, optional(float[3,4]) none) {
            y = Optional(x)  none = Optional<type = float[3,4]>() }""",
        [X],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(name, tmp_path):
    model, inputs = model_of(CASES[name][0]), CASES[name][1]
    wanted = plain(expected(model, inputs))
    assert plain(run(model, inputs, tmp_path)) == wanted
    harness.transform(tmp_path / "model.onnx", "-o", tmp_path / "cut.onnx")
    cut = onnx.load(tmp_path / "cut.onnx")
    assert plain(run(cut, inputs, tmp_path)) == wanted
    assert plain(expected(cut, inputs)) == wanted


@pytest.mark.parametrize(
    "attributes", ["", "<maxsplit = 1>", '<delimiter = "--">', '<delimiter = "-", maxsplit = 0>']
)
def test_split_matches_the_reference(attributes, tmp_path):
    model = model_of(f"(string[n] x) => (string[n,?] y, int64[n] z) {{ y, z = StringSplit{attributes}(x) }}")
    x = strings("", " ", " a\tb  c ", "--a---b--", "é")
    assert plain(run(model, [x], tmp_path)) == plain(ReferenceEvaluator(model).run(None, {"x": x}))


def draw_pattern(draw, depth):
    atoms = [
        "a",
        "b",
        "A",
        ".",
        "[ab]",
        "[^a]",
        r"\d",
        r"\W",
        r"[\S-]",
        "[]a-c]",
        "[[:upper:]1]",
        r"\x61",
        r"\.",
        "{",
    ]
    parts = []
    for _ in range(draw.randint(0, 3)):
        if draw.random() < 0.15:
            parts.append(draw.choice(["^", "$", r"\b", r"\A", r"\z"]))
            continue
        atom = draw.choice(atoms)
        if depth < 2 and draw.random() < 0.3:
            atom = draw.choice(["(", "(?:", "(?i:", "((?sm)", "(?-i:"]) + draw_pattern(draw, depth + 1) + ")"
        parts.append(atom + draw.choice(["", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{1,}"]))
    return "".join(parts) + ("|" + draw_pattern(draw, depth) if draw.random() < 0.3 else "")


def matcher_of(patterns):
    names = [f"y{i}" for i in range(len(patterns))]
    model = model_of(f"(string[n] x) => ({', '.join(f'bool[n] {name}' for name in names)}) {{}}")
    for name, pattern in zip(names, patterns, strict=True):
        model.graph.node.append(helper.make_node("RegexFullMatch", ["x"], [name], pattern=pattern))
    return model


def test_drawn_patterns_match_as_in_re2(tmp_path):
    draw = random.Random(1)
    patterns = ["(a*)*b", "é+", r"\x{e9}.", r"a\Bb", *(draw_pattern(draw, 0) or "()" for _ in range(300))]
    x = strings("a" * 60, *("".join(draw.choices("aabAB1 .\né{", k=draw.randint(0, 4))) for _ in range(300)))
    model = matcher_of(patterns)
    for pattern, got, wanted in zip(patterns, run(model, [x], tmp_path), expected(model, [x]), strict=True):
        assert list(x[got != wanted]) == [], pattern


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        (r"\pL", "escape is not supported"),
        ("a\\", "escape is not supported"),
        ("(?=a)", "kind of group"),
        ("(?i)é", "beyond ASCII"),
        ("(a", r"\) is missing"),
        ("a)", "closes nothing"),
        ("[a-", "is missing"),
        ("a**", "nothing to repeat"),
        ("a{1001}", "at most 1000"),
        ("((){1000}){1000}", "too large"),
        ("(" * 500, "too deeply"),
    ],
)
def test_a_pattern_is_refused_by_its_fault(pattern, words, tmp_path):
    with pytest.raises(harness.CommandError, match=words):
        run(matcher_of([pattern]), [strings("a")], tmp_path)


@pytest.mark.parametrize(
    ("text", "inputs", "words"),
    [
        (
            "(seq(float[]) s, int64 i) => (float y) { y = SequenceAt(s, i) }",
            [[X], np.array(-2)],
            "position -2 is out",
        ),
        ("(seq(float[]) s) => (seq(float[]) y) { y = SequenceErase(s) }", [[]], "sequence of 0"),
        (
            "(seq(float[]) s) => (float y) { y = ConcatFromSequence<axis = 0>(s) }",
            [[X, X.T]],
            "can't be joined",
        ),
        ("(seq(float[]) s) => (float y) { y = Relu(s) }", [[X]], "type sequence"),
        ("(seq(float[3,4]) s) => (seq(float[]) y) { y = Identity(s) }", [[X, X.T]], r"item 1: .* \[4,3\]"),
        (
            "(float[3,4] x, int64[2] n) => (seq(float[]) y) { y = SplitToSequence(x, n) }",
            [X, np.array([4, -1])],
            "add up",
        ),
        ("(optional(float) x) => (float y) { y = OptionalGetElement(x) }", [None], "is empty"),
        (
            "(string[1] x) => (float[1] y) { y = Cast<to = 1>(x) }",
            [strings("1,5")],
            "'1,5', which is not a number",
        ),
    ],
)
def test_bad_data_is_an_error(text, inputs, words, tmp_path):
    with pytest.raises(harness.CommandError, match=words):
        run(model_of(text), inputs, tmp_path)


@pytest.mark.parametrize("tensor", [X, np.array(1, np.float32)])
def test_a_tensor_is_not_taken_for_a_sequence(tensor, tmp_path):
    arguments = save(model_of("(seq(float[]) s) => (int64 n) { n = SequenceLength(s) }"), [[]], tmp_path)
    onnx.save_tensor(numpy_helper.from_array(tensor), tmp_path / "input_0.pb")
    with pytest.raises(harness.CommandError, match="SequenceProto"):
        harness.nettransform("run", *arguments)


def test_what_follows_a_sequence_is_offloaded(tmp_path):
    onnx.save(model_of(GROWING_LOOP), tmp_path / "model.onnx")
    harness.transform(tmp_path / "model.onnx", "-o", tmp_path / "cut.onnx")
    offloaded = {
        node.op_type for function in onnx.load(tmp_path / "cut.onnx").functions for node in function.node
    }
    assert offloaded >= {"Concat", "Relu"}
    assert not any("Sequence" in op for op in offloaded)


def test_the_command_shows_items_and_strings(tmp_path):
    arguments = save(
        model_of("(seq(string[?]) s) => (seq(string[]) y) { y = Identity(s) }"),
        [[strings('a"', "b\0\n")]],
        tmp_path,
    )
    assert 'y: sequence of 1 item\n  item 0: string [2]\n  "a\\"" "b\\x00\\x0a"\n' in harness.nettransform(
        "run", *arguments
    )
    (output,) = harness.nettransform_json("run", *arguments)["outputs"]
    assert output["first_items"] == [{"type": "string", "shape": [2], "first_values": ['a"', "b\0\n"]}]
    assert "sequence (string [?])" in harness.nettransform("inspect", arguments[0])
