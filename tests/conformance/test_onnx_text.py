"""ONNX models as protobuf text."""

from pathlib import Path

import onnx
import pytest
from google.protobuf import text_format

import harness
import protobuf_text

DIGITS = Path(__file__).parents[2] / "examples/digits.onnx"


@pytest.mark.parametrize("choice", range(15))
def test_every_field_and_enum_has_its_real_name(choice, tmp_path):
    """A function that nothing calls is carried along unread, so it may hold anything."""
    model = onnx.load(DIGITS)
    graphs = ["ModelProto.graph", "TrainingInfoProto.algorithm", "TrainingInfoProto.initialization"]
    protobuf_text.fill_every_field(model, choice, [f"onnx.{name}" for name in graphs])
    model.training_info.add(algorithm={"name": "step"}, initialization={"name": "start"})
    protobuf_text.check_both_ways(model, tmp_path)


def test_numbers_keep_every_bit(tmp_path):
    model = onnx.load(DIGITS)
    tensors = (
        model.functions.add(name="unused").node.add(op_type="Hold").attribute.add(name="numbers").tensors
    )
    for kind, field, values in [
        (onnx.TensorProto.FLOAT, "float_data", protobuf_text.draw_floats("float32")),
        (onnx.TensorProto.DOUBLE, "double_data", protobuf_text.draw_floats("float64")),
        (onnx.TensorProto.INT32, "int32_data", [-(2**31), 2**31 - 1]),
        (onnx.TensorProto.INT64, "int64_data", [-(2**63), 2**63 - 1]),
        (onnx.TensorProto.UINT64, "uint64_data", [0, 2**64 - 1]),
    ]:
        tensors.add(data_type=kind, dims=[len(values)], **{field: values})
    protobuf_text.check_both_ways(model, tmp_path)


def test_a_model_that_onnx_saved_as_text(tmp_path):
    onnx.save(onnx.load(DIGITS), tmp_path / "digits.textproto")
    text = (tmp_path / "digits.textproto").read_text()
    protobuf_text.check_reading(text, text_format.Parse(text, onnx.ModelProto()), tmp_path)


def test_external_data_is_refused_in_text_too(tmp_path):
    text = b"graph { initializer { name: 'w' data_type: 1 data_location: EXTERNAL } }"
    text += b"opset_import { version: 17 }"
    with pytest.raises(harness.CommandError, match=r"external data|another file"):
        protobuf_text.convert(text, tmp_path / "saved.pb")
