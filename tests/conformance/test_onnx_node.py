"""ONNX's own backend cases. Each is answered rightly or clearly refused, and those we claim are answered."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import harness

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ("node", "simple", "pytorch-converted", "pytorch-operator")
CASES = [case for suite in SUITES for case in sorted((DATA / suite).iterdir()) if case.is_dir()]

# As in onnx.backend.test.runner.
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-7

OLDEST_OPSET = 6
CLAIMED_OPS = re.findall(
    r"\w+",
    """
    Compress CumSum ScatterND
    Resize Upsample InstanceNormalization GroupNormalization RMSNormalization LpNormalization
    MeanVarianceNormalization Attention RotaryEmbedding LinearAttention CausalConvWithState
    RNN GRU LSTM DFT STFT HannWindow HammingWindow BlackmanWindow MelWeightMatrix LpPool GlobalLpPool
    MaxUnpool MaxRoiPool RoiAlign NonMaxSuppression GridSample AffineGrid Col2Im DeformConv
    Trilu GatherElements ScatterElements Scatter NonZero OneHot IsInf Round Einsum Det Acosh Asinh Atanh
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare
    Celu Mish Swish Softsign Shrink Hardmax BitCast BitShift BitwiseAnd BitwiseOr BitwiseXor BitwiseNot
    CumProd EyeLike Unique ReverseSequence DepthToSpace SpaceToDepth CenterCropPad TensorScatter CastLike
    NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss
    RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial
    If Loop Scan SequenceMap Optional OptionalHasElement OptionalGetElement SplitToSequence ConcatFromSequence
    SequenceConstruct SequenceEmpty SequenceAt SequenceInsert SequenceErase SequenceLength
    StringConcat StringSplit StringNormalizer RegexFullMatch TfIdfVectorizer
    Tan Asin Acos Atan Sinh Cosh IsNaN ThresholdedRelu ConvTranspose GatherND TopK
    Add Sub Mul Div Pow Mod Sum Mean Max Min PRelu Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor
    Not Where Relu LeakyRelu Elu Selu Sigmoid HardSigmoid HardSwish Tanh Gelu Softplus Erf Exp Log Sqrt
    Reciprocal Abs Neg Sign Floor Ceil Sin Cos Clip Cast Identity Shape Size Reshape Flatten Squeeze Unsqueeze
    Transpose Concat Split Slice Gather Expand Tile Pad ConstantOfShape Range ReduceSum ReduceMean ReduceMax
    ReduceMin ReduceProd ArgMax ArgMin MatMul Gemm Softmax LogSoftmax LayerNormalization Conv MaxPool
    AveragePool GlobalAveragePool GlobalMaxPool BatchNormalization LRN Constant Dropout
    QuantizeLinear DequantizeLinear DynamicQuantizeLinear QLinearConv QLinearMatMul ConvInteger MatMulInteger
    """,
)
CLAIMED_TYPES = {
    TensorProto.BOOL,
    TensorProto.STRING,
    *(TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
    *(TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E4M3FNUZ, TensorProto.FLOAT8E5M2),
    *(TensorProto.FLOAT8E5M2FNUZ, TensorProto.FLOAT8E8M0, TensorProto.FLOAT4E2M1),
    *(TensorProto.INT4, TensorProto.UINT4, TensorProto.INT2, TensorProto.UINT2),
}

# Their values came from NumPy's random stream. Only types and shapes are compared, and none counts as passed.
RANDOM_CASES = {
    *(f"test_bernoulli{kind}{form}" for kind in ("", "_double", "_seed") for form in ("", "_expanded")),
    *(f"test_training_dropout{kind}{form}" for kind in ("", "_default") for form in ("", "_mask")),
}

# Where the exact answer is 0, theirs is a float32 rounding error above the tolerance. Neither passes.
INEXACT_CASES = {"test_dft_inverse", "test_dft_inverse_opset19"}

MESSAGES = {
    "tensor_type": TensorProto,
    "sequence_type": onnx.SequenceProto,
    "optional_type": onnx.OptionalProto,
}


def nodes_of(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def unclaimed(model: onnx.ModelProto) -> Iterator[str]:
    """A word for each thing in the model that we don't claim to run. A refusal must use one of them."""
    if any(opset.domain in ("", "ai.onnx") and opset.version < OLDEST_OPSET for opset in model.opset_import):
        yield "opset"
    for node in nodes_of(model.graph):
        if node.domain not in ("", "ai.onnx") or node.op_type not in CLAIMED_OPS:
            yield node.op_type
        if node.op_type == "Scan" and model.opset_import[0].version < 9:
            yield "opset 8"

    types = {tensor.data_type for tensor in model.graph.initializer}
    for port in (*model.graph.input, *model.graph.output):
        kind = port.type.WhichOneof("value")
        if kind == "tensor_type":
            types.add(port.type.tensor_type.elem_type)
        elif kind not in MESSAGES:
            yield kind.removesuffix("_type")
    for number in types - CLAIMED_TYPES:
        yield TensorProto.DataType.Name(number).lower()


def value_of(message):
    """An array, a list of them, or None."""
    if isinstance(message, onnx.OptionalProto):
        return numpy_helper.to_optional(message)
    if isinstance(message, onnx.SequenceProto):
        return numpy_helper.to_list(message)
    return numpy_helper.to_array(message)


def assert_matches(actual: Path, expected: Path, kind: str) -> None:
    got, wanted = (value_of(MESSAGES[kind].FromString(path.read_bytes())) for path in (actual, expected))
    assert type(got) is type(wanted), expected.name
    if isinstance(wanted, list):
        for got_item, wanted_item in zip(got, wanted, strict=True):
            assert_tensor_matches(got_item, wanted_item, expected)
    elif wanted is not None:
        assert_tensor_matches(got, wanted, expected)


def assert_tensor_matches(got: np.ndarray, wanted: np.ndarray, expected: Path) -> None:
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), expected.name
    if expected.parents[1].name in RANDOM_CASES:
        return
    if "float" not in wanted.dtype.name:
        np.testing.assert_array_equal(got, wanted, err_msg=expected.name)
        return
    np.testing.assert_allclose(
        got.astype(np.float64),
        wanted.astype(np.float64),
        rtol=RELATIVE_TOLERANCE,
        atol=ABSOLUTE_TOLERANCE,
        err_msg=expected.name,
    )


def run_case(case: Path, flags: list[str], scratch: Path) -> None:
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    kinds = [port.type.WhichOneof("value") for port in onnx.load(case / "model.onnx").graph.output]
    for data_set in data_sets:
        folder = scratch / data_set.name
        output_flags = ["--output-dir", str(folder), "--output-format", "pb"]
        harness.nettransform("run", case / "model.onnx", "--input-dir", data_set, *output_flags, *flags)
        names = sorted(path.name for path in data_set.glob("output_*.pb"))
        assert sorted(path.name for path in folder.iterdir()) == names
        for index, kind in enumerate(kinds):
            assert_matches(folder / f"output_{index}.pb", data_set / f"output_{index}.pb", kind)


def outcome(case: Path, flags: list[str], scratch: Path) -> str:
    try:
        run_case(case, flags, scratch)
    except harness.CommandError as error:
        excuses = set(unclaimed(onnx.load(case / "model.onnx")))
        message = error.message.replace(str(case), "").lower()
        if error.status != 1 or not any(excuse.lower() in message for excuse in excuses):
            raise
        return "refused"
    return "random" if case.name in RANDOM_CASES else "passed"


def test_the_package_has_its_cases() -> None:
    assert len(CASES) > 1900


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_case(case: Path, tmp_path: Path, request: pytest.FixtureRequest) -> None:
    request.node.user_properties.append(("suite", case.parent.name))  # conftest.py counts the outcomes
    if case.name in INEXACT_CASES:
        with pytest.raises(AssertionError, match="Mismatched elements: 10 / 200"):
            run_case(case, [], tmp_path)
        request.node.user_properties.append(("outcome", "inexact"))
        return
    result = outcome(case, [], tmp_path / "fast")
    assert outcome(case, ["--reference"], tmp_path / "reference") == result
    request.node.user_properties.append(("outcome", result))
