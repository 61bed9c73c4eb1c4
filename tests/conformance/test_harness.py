"""The comparison that every suite relies on can fail."""

import numpy as np
import pytest

from harness import assert_all_close, assert_close


def floats(*values):
    return np.array(values, np.float32)


def test_the_tolerance_is_relative_to_the_largest_finite_element():
    assert_close(floats(100, 0.009, np.inf, np.nan), floats(100, 0, np.inf, np.nan))


def test_empty_tensors_and_scalars_are_compared():
    assert_close(floats(), floats())
    assert_close(np.float32(3), np.float32(3))


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (floats(100, 0.011), floats(100, 0)),
        (floats(np.inf, 2), floats(np.inf, 1)),
        (floats(1, np.nan), floats(1, 1)),
        (floats(1, 1), floats(1, np.nan)),
        (floats(-np.inf), floats(np.inf)),
        (floats(1e-30), floats(0)),
        (np.float32(1), np.float32(2)),
        (floats(1, 1), floats(1)),
        (floats(1).astype(np.float64), floats(1)),
        (np.array([2**60 + 1]), np.array([2**60])),
    ],
)
def test_a_difference_is_caught(actual, expected):
    with pytest.raises(AssertionError):
        assert_close(actual, expected)


def test_a_missing_output_is_caught():
    with pytest.raises(AssertionError, match="1 outputs, not 2"):
        assert_all_close([floats(1)], [floats(1), floats(1)])
