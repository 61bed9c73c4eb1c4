"""Our cuts have the fewest partitions, and move nearly as few bytes as an exact solver's."""

import random
from dataclasses import dataclass

import highspy
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import harness

SEEDS = range(60)
N_OPS = 80
WIDTHS = [1, 2, 4, 8, 16, 32, 64]
HOST_SHARES = [0.1, 0.2, 0.3]
REACHES = [4, 8, 16, N_OPS]  # how far back an op looks for its operands


@dataclass
class Graph:
    """Value 0 is the input, and op i writes value i, from 1 on."""

    widths: list[int]
    operands: dict[int, list[int]]
    on_host: set[int]

    def readers(self, value):
        return [op for op, operands in self.operands.items() if value in operands]

    def is_offloaded(self, value):
        return value > 0 and value not in self.on_host


def draw(seed):
    rng = random.Random(seed)
    graph = Graph([rng.choice(WIDTHS)], {}, set())
    for op in range(1, N_OPS + 1):
        near = range(max(0, op - REACHES[seed % len(REACHES)]), op)
        operands = rng.sample(near, min(len(near), rng.choice([1, 2])))
        graph.operands[op] = operands
        graph.widths.append(rng.choice(WIDTHS) if len(operands) == 1 else graph.widths[operands[1]])
        if rng.random() < HOST_SHARES[seed % len(HOST_SHARES)]:
            graph.on_host.add(op)
    return graph


def save(graph, path):
    def port(value):
        return helper.make_tensor_value_info(f"v{value}", TensorProto.FLOAT, [1, graph.widths[value]])

    nodes, weights = [], []
    for op, (first, *addend) in graph.operands.items():
        matrix = np.ones((graph.widths[first], graph.widths[op]), np.float32)
        weights.append(numpy_helper.from_array(matrix, f"w{op}"))
        nodes.append(
            helper.make_node("Gemm", [f"v{first}", f"w{op}", *(f"v{v}" for v in addend)], [f"v{op}"])
        )
    outputs = [port(op) for op in graph.operands if not graph.readers(op)]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [port(0)], outputs, weights)), path)


def earliest_turns(graph):
    """Partition k runs at turn 2k + 1, and the host at the even turns."""
    turns = {0: 0}
    for op, operands in graph.operands.items():
        ready = max(turns[value] for value in operands)
        turns[op] = ready + (ready % 2 != graph.is_offloaded(op))
    return turns


def traffic_of(graph, turns):
    total = 0
    for value, width in enumerate(graph.widths):
        others = {turns[reader] for reader in graph.readers(value)} - {turns[value]}
        is_exported = graph.is_offloaded(value) and (bool(others) or not graph.readers(value))
        total += width * (is_exported + sum(turn % 2 for turn in others))
    return total


def best_turns(graph, n_partitions):
    """Solves an integer program, in which done[op][t] says that the op has run by the end of turn t."""
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("mip_rel_gap", 0)
    n_turns = 2 * n_partitions + 1
    done = {op: [solver.addBinary() for _ in range(n_turns)] for op in graph.operands}

    def runs_at(op, turn):
        return done[op][turn] - done[op][turn - 1] if turn else done[op][0]

    for op, operands in graph.operands.items():
        solver.addConstr(done[op][-1] == 1)
        for turn in range(n_turns):
            is_its_kind = turn % 2 == graph.is_offloaded(op)
            solver.addConstr(runs_at(op, turn) >= 0 if is_its_kind else runs_at(op, turn) == 0)
            for value in filter(None, operands):
                solver.addConstr(done[op][turn] <= done[value][turn])

    for value, width in enumerate(graph.widths):
        readers = graph.readers(value)
        offloaded_readers = [reader for reader in readers if graph.is_offloaded(reader)]
        always_leaves = not readers or len(offloaded_readers) < len(readers)
        exported = solver.addVariable(lb=int(always_leaves), obj=width * graph.is_offloaded(value))
        for turn in range(1, n_turns, 2):
            imported = solver.addVariable(obj=width)
            solver.addConstr(exported >= imported)
            for reader in offloaded_readers:
                is_there = runs_at(value, turn) if value else 0
                solver.addConstr(imported >= runs_at(reader, turn) - is_there)
    solver.run()
    assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return {0: 0} | {op: n_turns - round(sum(solver.vals(flags))) for op, flags in done.items()}


def test_traffic_is_near_the_least(tmp_path):
    totals = {"earliest": 0, "ours": 0, "least": 0}
    for seed in SEEDS:
        graph = draw(seed)
        save(graph, tmp_path / "model.onnx")
        blocked = ",".join(str(op - 1) for op in sorted(graph.on_host))
        partitions = harness.transform(tmp_path / "model.onnx", "--block", blocked)["partitions"]
        crossing = [name for partition in partitions for name in partition["inputs"] + partition["outputs"]]
        ours = sum(graph.widths[int(name[1:])] for name in crossing if name.startswith("v"))

        turns = earliest_turns(graph)
        assert len(partitions) == len({turn for turn in turns.values() if turn % 2}), seed
        earliest, least = traffic_of(graph, turns), traffic_of(graph, best_turns(graph, len(partitions)))
        assert least <= ours <= earliest, seed
        for key, amount in zip(totals, (earliest, ours, least), strict=True):
            totals[key] += amount
    print(totals)
    assert totals["ours"] <= 1.02 * totals["least"] < totals["earliest"]
