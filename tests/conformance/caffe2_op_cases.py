"""The cases of Caffe2's fills, and a list of all that test_caffe2_ops.py compares with the real Caffe2."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import caffe2_elementwise_cases
import caffe2_layer_cases
import caffe2_reduction_cases
import caffe2_shape_cases
from caffe2_case import Case, N, S, case
from operands import given, normal


def fills() -> Iterator[Case]:
    yield case("GivenTensorFill", shape=[2, 2], values=[1.5, -2.0, 0.0, 1e9])
    yield case("GivenTensorFill", shape=[], values=[1.5])
    yield case("GivenTensorFill", shape=[0, 3], values=[])
    yield case("GivenTensorFill", shape=[2], values=[3, -4], dtype=9)
    yield case("GivenTensorFill", shape=[2], values=[0.1, 4.0], dtype="double")
    yield case("GivenTensorFill", normal(1, 2), values=[1.0, 2.0])
    yield case("GivenTensorIntFill", shape=[3], values=[2**31 - 1, -(2**31), 0])
    yield case("GivenTensorInt64Fill", shape=[1, 2], values=[2**62 + 1, -5])
    yield case("GivenTensorDoubleFill", shape=[2], values=[0.1, -7.0])
    yield case("GivenTensorBoolFill", shape=[3], values=[True, False, True])
    yield case("GivenTensorByteStringToUInt8Fill", shape=[2, 3], values=[b"a\x00\xff\x80\n\x00"])
    yield case("GivenTensorByteStringToUInt8Fill", shape=[0], values=[b""])
    yield case("GivenTensorFill", normal(S), values=np.arange(7, dtype=np.float32)).lowered_in_a_run()
    yield case("GivenTensorIntFill", given([2, 1]), input_as_shape=1, values=[4, 5]).lowered_in_a_run()
    yield case("ConstantFill")
    yield case("ConstantFill", shape=[2, 0])
    yield case("ConstantFill", shape=[2, 3], value=1.5)
    yield case("ConstantFill", shape=[2], value=2**60 + 1)
    for dtype in [2, 5, 6, 7, 8, 9, 10]:
        yield case("ConstantFill", shape=[2], value=1, dtype=dtype)
    yield case("ConstantFill", shape=[2], value=0.1, dtype=13)
    yield case("ConstantFill", normal(N, 2), value=2.0)
    yield case("ConstantFill", normal(N), extra_shape=[2, 3], value=2.0)
    yield case("ConstantFill", given([2, 3]), input_as_shape=1, extra_shape=[4], value=2.0)
    yield case("ConstantFill", normal(N, 2), normal(1))


CASES = [
    *caffe2_elementwise_cases.CASES,
    *caffe2_layer_cases.CASES,
    *caffe2_reduction_cases.CASES,
    *caffe2_shape_cases.CASES,
    *fills(),
]
