"""Random operators draw from the distribution that they name, and repeat themselves only with a seed."""

from __future__ import annotations

import math

import numpy as np
import onnx
import pytest

import harness

COUNT = 20000
# The Kolmogorov-Smirnov distance that a right sampler exceeds once in a million times.
DISTANCE = math.sqrt(math.log(2e6) / (2 * COUNT))


def normal(mean, scale):
    return np.vectorize(lambda x: (1 + math.erf((x - mean) / scale / math.sqrt(2))) / 2)


def steps(*chances):
    return lambda x: np.cumsum(chances)[x.astype(int)]


# A formula with a place for the seed, its type, and its cumulative distribution.
SAMPLERS = [
    (f"RandomNormal<SEED shape = [{COUNT}], mean = 3.0, scale = 2.0>()", "float32", normal(3, 2)),
    (f"RandomUniform<SEED shape = [{COUNT}], low = -1.0, high = 3.0>()", "float32", lambda x: (x + 1) / 4),
    ("RandomNormalLike<SEED dtype = 11>(x)", "float64", normal(0, 1)),
    ("RandomUniformLike<SEED dtype = 10>(x)", "float16", lambda x: x),
    ("Bernoulli<SEED dtype = 9>(x)", "bool", steps(0.75, 0.25)),
    (f"Multinomial<SEED sample_size = {COUNT}>(logits)", "int32", steps(0.125, 0, 0.5, 0.375)),
    ("Dropout<SEED>(three_quarters, ratio, yes)", "float32", steps(0.25, 0.75)),
]


def save(formula, seed, path):
    """All operands are constants, so that folding would show."""
    number = seed if formula.startswith("Dropout") else f"{seed}.0"
    formula = formula.replace("SEED", "" if seed is None else f"seed = {number},")
    text = f"""<ir_version: 10, opset_import: ["": 22]>
        net () => (y)
        <int64[1] shape = {{{COUNT}}}, float ratio = {{0.25}}, bool yes = {{1}},
         float[1,4] odds = {{1, 0, 4, 3}}> {{
            x = ConstantOfShape<value = float[1] {{0.25}}>(shape)
            three_quarters = ConstantOfShape<value = float[1] {{0.75}}>(shape)
            logits = Log(odds)
            y = {formula.replace(",>", ">").replace("<>", "")}
        }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def run_twice(model):
    """The results of two runs of one predictor."""
    folders = [model.parent / name for name in ("first", "second")]
    for folder in folders:
        folder.mkdir(exist_ok=True)
    harness.execute(harness.program("NETTRANSFORM_RUN_MANY"), model, *folders)
    return [harness.read_outputs(folder)[0] for folder in folders]


@pytest.mark.parametrize(
    ("formula", "dtype", "cumulative"), SAMPLERS, ids=[s[0].split("<")[0] for s in SAMPLERS]
)
def test_sampler(formula, dtype, cumulative, tmp_path):
    model = tmp_path / "model.onnx"
    (drawn,) = harness.run(save(formula, 1, model), {})
    assert (drawn.dtype, drawn.size) == (dtype, COUNT)
    numbers = drawn.ravel().astype(np.float64)
    values, counts = np.unique(numbers, return_counts=True)
    assert np.abs(counts.cumsum() / COUNT - cumulative(values)).max() < DISTANCE
    assert abs(np.corrcoef(numbers[1:], numbers[:-1])[0, 1]) < 5 / math.sqrt(COUNT)
    if formula.startswith("RandomUniform"):
        assert cumulative(values[-1]) < 1

    assert np.array_equal(harness.run(model, {}, "--reference")[0], drawn)
    assert not np.array_equal(harness.run(save(formula, 2, model), {})[0], drawn)
    assert all(np.array_equal(again, drawn) for again in run_twice(save(formula, 1, model)))
    assert not np.array_equal(*run_twice(save(formula, None, model)))


def test_dropout_follows_the_mode_of_each_run(tmp_path):
    text = """<ir_version: 10, opset_import: ["": 22]>
        net (float[n] x, bool is_training) => (y, mask) { y, mask = Dropout(x, , is_training) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    x = np.arange(1, 201, dtype=np.float32)
    for is_training in (False, True):
        y, mask = harness.run(tmp_path / "model.onnx", {"x": x, "is_training": np.array(is_training)})
        assert mask.any()
        assert mask.all() != is_training
        np.testing.assert_array_equal(y, x * mask * (1 + is_training))
