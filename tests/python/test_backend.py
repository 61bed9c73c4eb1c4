"""Backends that are written in Python."""

import gc
import logging

import numpy as np
import pytest
from python_case import DIGITS, EXPECTED, IMAGES

import nettransform as nt


class Dense(nt.Backend):
    name = "dense"

    def __init__(self):
        self.calls = []

    def supports(self, node):
        if node.op == "Conv":
            raise nt.Refusal(f"no {node.attrs['kernel_shape']} kernels, 100%s sure")
        return node.op in ("Gemm", "Tanh")

    def compile(self, graph):
        self.calls.append("compile")
        return graph

    def run(self, graph, inputs):
        values = {value: value.data for value in graph.constants} | dict(zip(graph.inputs, inputs))
        for node in graph.nodes:
            x, *rest = (values[value] for value in node.inputs)
            values[node.outputs[0]] = (
                np.tanh(x)
                if node.op == "Tanh"
                else x @ (rest[0].T if node.attrs["transB"] else rest[0]) + rest[1]
            )
        return [values[value] for value in graph.outputs]

    def release(self, graph):
        self.calls.append("release")


def cut_for(backend):
    context = nt.Context()
    nt.register_backend(backend, context)
    net = nt.load(DIGITS, context=context)
    return net, nt.transform(net)


def test_it_gets_what_it_takes_and_the_answer_is_the_same():
    backend = Dense()
    net, report = cut_for(backend)
    assert [report.ops[position].type for position in report.partitions[0].ops] == ["Gemm", "Tanh", "Gemm"]
    assert report.host_ops[0].reason == "backend 'dense': no [3, 3] kernels, 100%s sure"
    assert "doesn't support this Relu" in report.host_ops[1].reason
    outputs = nt.Predictor(net).run([IMAGES])
    np.testing.assert_allclose(outputs["confidence"].ravel(), EXPECTED["confidence"], rtol=1e-5)
    del net, report
    gc.collect()
    assert backend.calls == ["compile", "release"]
    assert backend not in nt.backend._backends.values()


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda graph, inputs: 1 / 0, "backend 'dense': ZeroDivisionError: division by zero"),
        (lambda graph, inputs: None, "a list of 1 arrays"),
        (
            lambda graph, inputs: [np.zeros((8, 10))],
            r"run gave float64\(8, 10\) for '.*', which is float32\(8, 10\)",
        ),
    ],
)
def test_a_fault_in_a_run_becomes_the_cause_of_an_error(run, words):
    backend = Dense()
    backend.run = run
    with pytest.raises(nt.BackendError, match=words) as caught:
        nt.Predictor(cut_for(backend)[0]).run([IMAGES])
    assert caught.value.__cause__


def test_a_fault_in_supports_is_no_refusal():
    backend = Dense()
    backend.supports = lambda node: node.attrs["missing"]
    with pytest.raises(nt.BackendError, match="KeyError"):
        cut_for(backend)


def test_ctrl_c_comes_through():
    def interrupt(*_):
        raise KeyboardInterrupt

    backend = Dense()
    backend.compile = interrupt
    with pytest.raises(KeyboardInterrupt):
        nt.Predictor(cut_for(backend)[0])


def test_a_failed_compile_falls_back_and_is_logged(caplog):
    backend = Dense()
    backend.compile = lambda graph: {}["oops"] if any(node.op == "Tanh" for node in graph.nodes) else graph
    with caplog.at_level(logging.WARNING, "nettransform"):
        predictor = nt.Predictor(cut_for(backend)[0])
    assert "(Tanh) doesn't compile" in caplog.text
    assert "KeyError: 'oops'" in predictor.report().warnings[0]
    assert predictor.run([IMAGES])["digit"].tolist() == EXPECTED["digit"]


def test_a_name_is_taken_once():
    with pytest.raises(nt.Error, match="cpu"):
        nt.register_backend(type("Clash", (Dense,), {"name": "cpu"})(), nt.Context())
