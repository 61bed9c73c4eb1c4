"""Caffe2 nets on the OpenCL backend, against the real Caffe2. `./dev opencl` runs this."""

import pytest

import harness
from cuts import draw_blocklist
from test_caffe2_models import dlrm, merged, resnet50  # noqa: F401

OPENCL = ["--backend", "opencl", "--option", "strict_compile=1", "--option", "use_costs=0"]


@pytest.mark.parametrize(
    ("name", "on_the_host"),
    [("resnet50", set()), ("dlrm", {"SparseLengthsSum"}), ("merged", {"Concat", "FloatToHalf"})],
)
def test_whole(name, on_the_host, request):
    model = request.getfixturevalue(name)
    report = harness.transform(model.path, *model.init, *model.hints, *OPENCL)
    assert [partition["backend"] for partition in report["partitions"]] == ["opencl"]
    assert {op["type"] for op in report["host_ops"]} == on_the_host
    assert model.check(*OPENCL) == 1


@pytest.mark.parametrize("name", ["resnet50", "dlrm"])
def test_split_with_cpu(name, request):
    model = request.getfixturevalue(name)
    assert model.check(*OPENCL, *draw_blocklist(len(model.net.ops), 0.3)) >= 3
