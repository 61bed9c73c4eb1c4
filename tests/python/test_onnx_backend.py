"""ONNX's own runner on the onnx.backend interface, with a case for each kind of value."""

import unittest

import numpy as np
import onnx.backend.test
import pytest
from onnx import helper
from python_case import DIGITS, EXPECTED, IMAGES

from nettransform import onnx_backend

CASES = """
add_uint8 and2d matmul_3d reshape_allowzero_reordered constant if loop11 string_concat_utf8
string_split_basic identity_sequence identity_opt sequence_insert_at_back
optional_get_element_optional_sequence loop13_seq optional_has_element_empty_optional_input
cast_FLOAT_to_BFLOAT16 cast_FLOAT16_to_DOUBLE cast_FLOAT8E5M2_to_FLOAT cast_FLOAT_to_INT4
cast_INT4_to_FLOAT cast_UINT2_to_UINT8 cast_FLOAT_to_INT2 cast_FLOAT4E2M1_to_FLOAT Conv2d_strided
"""


@pytest.fixture(scope="module")
def onnx_tests():
    with np.errstate(all="ignore"):
        return onnx.backend.test.BackendTest(onnx_backend, __name__).tests


@pytest.mark.parametrize("name", CASES.split())
def test_onnxs_case(onnx_tests, name):
    result = unittest.TestResult()
    onnx_tests(f"test_{name}_cpu").run(result)
    assert (result.errors, result.failures, result.skipped, result.testsRun) == ([], [], [], 1)


def test_outputs_have_positions_and_names():
    outputs = onnx_backend.run_model(onnx.load(DIGITS), IMAGES, blocklist=["Tanh"])
    assert outputs["digit"].tolist() == outputs[0].tolist() == EXPECTED["digit"]


def test_one_node():
    (y,) = onnx_backend.run_node(
        helper.make_node("Clip", ["x", "", "top"], ["y"]), [np.float32([1, 5]), np.float32(2)]
    )
    assert y.tolist() == [1, 2]


def test_what_it_cannot_run_is_not_compatible():
    model = onnx.load(DIGITS)
    assert onnx_backend.is_compatible(model)
    assert not onnx_backend.is_compatible(model, "CUDA")
    model.graph.node[1].op_type = "Unheard"
    assert not onnx_backend.is_compatible(model)
