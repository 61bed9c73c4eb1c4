"""Cases of Caffe2's elementwise operators."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from caffe2_case import Case, N, S, case
from operands import Operand, Size, given, integers, normal, positive, uniform, weight


def unary() -> Iterator[Case]:
    x = normal(N, 5)
    for op in [
        "Relu",
        "LeakyRelu",
        "Sigmoid",
        "Tanh",
        "Exp",
        "Sqr",
        "Abs",
        "Negative",
        "Sin",
        "Cos",
        "Scale",
    ]:
        yield case(op, x)
    for op in ["Copy", "Alias", "StopGradient", "Negative"]:
        yield case(op, integers(N, 2, low=-9, high=9))
    yield case("Abs", normal())
    yield case("Log", positive(N, 5))
    yield case("Sqrt", positive(N, 5))
    yield case("Relu", x, order="NHWC", use_cudnn=True, cudnn_exhaustive_search=False, net_pos=4)
    yield case("LeakyRelu", x, alpha=0.3)
    yield case("Scale", x, scale=-2.5)
    for exponent in [2.0, -1.0, 0.5, 0.0, 1.7]:
        yield case("Pow", positive(N, 5), exponent=exponent)
    yield case("Pow", x, exponent=3.0)
    for bounds in [{}, {"min": -0.5}, {"max": 0.25}, {"min": -0.5, "max": 0.25}]:
        yield case("Clip", x, **bounds)
    yield case("Clip", given([np.inf, -np.inf, 1], "float32"), min=0.0)
    yield case("Dropout", x, is_test=1)
    yield case("Dropout", x, is_test=1, ratio=0.7).outputs(2, read=1)
    yield case("Dropout", x, is_test=0, ratio=0.0).outputs(2)


def casts() -> Iterator[Case]:
    for to in [1, 2, 5, 6, 7, 8, 9, 10, 13, "int64", "DOUBLE"]:
        yield case("Cast", given([0, 0.5, 1.5, 2.5, 100.9], "float32"), to=to)
    yield case("Cast", normal(N, 4, scale=50), to=2, from_type=1)
    yield case("Cast", given([2**40 + 5, -3]), to=2)
    yield case("Cast", integers(N, 4, high=2, dtype="bool"), to=1)
    extremes = given([1e-7, 0.1, -3.3, 65504, 70000, -1e9, np.inf], "float32")
    yield case("FloatToHalf", extremes)
    yield case("FloatToHalf", extremes, clip=1)
    yield case("FloatToHalf", normal(N, 9))
    yield case("HalfToFloat", normal(N, 9, dtype="float16"))


def binary() -> Iterator[Case]:
    x = positive(N, 3, 4, 5)
    for op in ["Add", "Sub", "Mul", "Div", "Pow"]:
        yield case(op, x, positive(N, 3, 4, 5))
        yield case(op, x, weight(positive(3, 4)), broadcast=1, axis=1)
        yield case(op, x, positive(4, 5), broadcast=1)
    for op in ["Add", "Sub", "Mul", "Div"]:
        yield case(op, positive(N, 1, 5), positive(4, 1))
        yield case(op, integers(N, 4, low=-50, high=50), integers(4, low=1, high=7))
    yield case("Add", x, normal(N), broadcast=1, axis=0)
    yield case("Add", x, normal(1, 4, 1), broadcast=1, axis=1)
    yield case("Add", x, normal(), broadcast=1)
    yield case("Add", x, normal(1), broadcast=1, axis=2)
    yield case("Add", normal(N), normal(1, 1, 1), broadcast=1)
    yield case("Add", normal(N, 4, 4), normal(4), axis=1)
    yield case("Mul", x, normal(3), broadcast=1, axis_str="C")
    yield case("Mul", x, normal(3), broadcast=1, axis_str="H", order="NHWC")
    yield case("Mul", normal(N, 2, dtype="float64"), normal(N, 2, dtype="float64"))
    yield case("Add", given([2**40]), given([2**33]))
    for op, count in product(["Sum", "Mean", "Max", "Min"], [1, 2, 4]):
        yield case(op, *[normal(N, 6)] * count)


def functions() -> Iterator[Case]:
    for op in ["Sign", "Ceil", "Floor", "Erf", "Atan", "Sinh", "Cosh", "Softplus", "Swish", "Gelu"]:
        yield case(op, normal(N, 5, scale=2))
    for op in ["Tan", "Asin", "Acos", "Log1p"]:
        yield case(op, uniform(N, 5, low=-0.99, high=0.99))
    yield case("Gelu", normal(N, 9, scale=2), fast_gelu=1)
    yield case("Log1p", normal(N, 5, scale=1e-7))
    yield case("Log1p", given([-2, -1, 0, 1e30, np.inf, np.nan], "float32"))
    yield case("Asin", given([-1, 1, 1.5], "float32"))
    yield case("Sign", given([0, -0.0, np.nan, -np.inf], "float32"))
    yield case("Sign", integers(N, 5, low=-2, high=3))
    for op, arguments in [
        ("ReluN", {"n": 1.5}),
        ("Elu", {"alpha": 0.3}),
        ("Selu", {"alpha": 0.7, "scale": 2.0}),
        ("ThresholdedRelu", {"alpha": -2.0}),
    ]:
        yield case(op, normal(N, 9, scale=5))
        yield case(op, normal(N, 9, scale=3), **arguments)
    yield case("ThresholdedRelu", given([1, 1.001, np.nan], "float32"))
    yield case("Logit", uniform(N, 9, low=-0.5, high=1.5))
    yield case("Logit", uniform(N, 9, low=0, high=1), eps=0.2)
    yield case("ReplaceNaN", normal(N, 2))
    yield case("ReplaceNaN", given([1, np.nan, -np.inf], "float32"))
    yield case("ReplaceNaN", given([[np.nan, 2]], "float64"), value=-1.5)
    for follows, (dtype, divisor) in product([0, 1], [("int32", 7), ("int64", -7)]):
        x = integers(N, 9, low=-30, high=30, dtype=dtype)
        yield case("Mod", x, divisor=divisor, sign_follow_divisor=follows)
    yield case("Mod", given([2**62 + 3, -5]), divisor=2**55 + 1)
    yield case("Mod", given([2**31 - 1, -5], "int32"), divisor=2**32 + 2)
    yield case("WeightedSum", normal(N, 4), weight(normal(1)))
    yield case(
        "WeightedSum", normal(N, 4), normal(), normal(N, 2, 2), normal(1, 1), normal(N, 4), weight(normal(1))
    )


def flags(*dims: Size) -> Operand:
    return integers(*dims, high=2, dtype="bool")


def logic() -> Iterator[Case]:
    for op in ["EQ", "NE", "LT", "LE", "GT", "GE"]:
        yield case(op, integers(N, 1, 5, high=3), integers(4, 1, high=3))
        yield case(
            op,
            integers(N, 4, 4, high=3, dtype="int64"),
            integers(4, high=3, dtype="int64"),
            broadcast=1,
            axis=1,
        )
        yield case(op, given([1, 1, 2, np.nan], "float32"), given([1, 2, 1, np.nan], "float32"))
    for op in ["EQ", "NE", "LT", "LE", "GT", "GE", "And", "Or", "Xor"]:
        yield case(op, given([0, 0, 1, 1], "bool"), given([0, 1, 0, 1], "bool"))
    for op in ["And", "Or", "Xor"]:
        yield case(op, flags(N, 1, 5), flags(4, 1))
        yield case(op, flags(N, 4, 4), flags(4), broadcast=1, axis=1)
    yield case("Not", flags(N, 5))
    for x in [normal(N, 4), integers(N, 4, high=99, dtype="int64"), flags(N, 4)]:
        yield case("Where", flags(N, 4), x, x)
    rows = given([1, 0, 0, 1], "bool")
    for test, x in [(flags(N), normal(N, S, 2)), (rows, normal(4)), (rows, integers(4, 4, high=99))]:
        yield case("Where", test, x, x, broadcast_on_rows=1)
        yield case("Conditional", test, x, x)


CASES = [*unary(), *casts(), *binary(), *functions(), *logic()]
