import pytest

from count_tests import count


@pytest.mark.parametrize(
    ("result", "output", "counts"),
    [
        ("OK", "Running suite(s): a\n100%: Checks: 7, Failures: 0, Errors: 0\n", (7, 0)),
        ("FAIL", "57%: Checks: 7, Failures: 2, Errors: 1\n", (4, 3)),
        ("FAIL", "100%: Checks: 7, Failures: 0, Errors: 0\nleaked at exit\n", (7, 1)),
        ("OK", "a script\n", (1, 0)),
        ("TIMEOUT", "", (0, 1)),
    ],
)
def test_count(result, output, counts):
    assert count(result, output) == counts
