"""The server with several clients at once: batching, the queue, deadlines, reloading and draining."""

import math
import os
import signal
import threading

from command_case import X, Y
from files import Op, Port, Tensor, caffe2_init_net, caffe2_net, onnx_model
from server_case import ServerCase

RUNS = 'runs_total{model="model"}'
QUEUED = 'queued_requests{model="model"}'
WAITED = 'queue_seconds_total{model="model"}'
UNTIL_FULL = ["--batch-wait", "10000000"]
TABLE = Tensor([4, 1], [1, 10, 100, 1000])


def adder(amount):
    ports = [Port("x", ["n"])], [Port("y", ["n"])]
    return onnx_model([Op("Add", ["x", "w"], ["y"])], *ports, {"w": Tensor([1], [amount])})


def row(*values, dtype="float32"):
    return Tensor([len(values)], values, dtype)


class Batching(ServerCase):
    def serve_ops(self, ops, inputs, outputs, *flags, weights=None):
        self.serve(self.write("model.onnx", onnx_model(ops, inputs, outputs, weights)), *flags)

    def gather(self, *requests):
        return [future.result() for future in [self.infer_later(inputs) for inputs in requests]]

    def test_requests_are_joined_and_their_answers_split_on_any_axis(self):
        ops = [Op("Transpose", ["x"], ["y"]), Op("Flatten", ["x"], ["z"], {"axis": 0})]
        outputs = [Port("y", [2, "n"]), Port("z", [1, "m"])]
        self.serve_ops(ops, [Port("x", ["n", 2])], outputs, "--batch-rows", "6", *UNTIL_FULL)
        inputs = [Tensor([rows, 2], [10 * rows + i for i in range(2 * rows)]) for rows in (1, 2, 3)]
        for x, response in zip(inputs, self.gather(*({"x": x} for x in inputs))):
            self.assert_answer(response, Tensor(x.shape[::-1], x.values[0::2] + x.values[1::2]))
            self.assert_answer(response, Tensor([1, len(x.values)], x.values), index=1)
        self.assertEqual(self.metric(RUNS), 1)

    def test_rows_that_mix_are_never_joined(self):
        ports = [Port("x", ["n"])], [Port("y", ["n"])]
        self.serve_ops([Op("Softmax", ["x"], ["y"])], *ports, *UNTIL_FULL)
        self.assertIn("(Softmax) may mix them", self.get("/v2/models/model")["parameters"]["why_unbatched"])
        for response in self.gather(*[{"x": row(1, 1)}] * 8):
            self.assert_answer(response, row(0.5, 0.5))
        self.assertEqual(self.metric(RUNS), 8)

    def test_only_requests_that_agree_in_all_else_are_joined(self):
        inputs = [Port("x", ["n", "k"]), Port("w", [1])]
        self.serve_ops(
            [Op("Mul", ["x", "w"], ["y"])], inputs, [Port("y", ["n", "k"])], "--batch-wait", "200000"
        )
        cases = [(width, factor) for width in (1, 2) for factor in (3, 5)] * 2
        responses = self.gather(*({"x": Tensor([1, k], [2] * k), "w": row(w)} for k, w in cases))
        for (width, factor), response in zip(cases, responses):
            self.assert_answer(response, Tensor([1, width], [2 * factor] * width))
        self.assertGreaterEqual(self.metric(RUNS), 4)

    def test_a_batch_stays_within_the_bound(self):
        self.serve("model.onnx", "--bound", "n=4", *UNTIL_FULL)
        for response in self.gather(*[{"x": X}] * 6):
            self.assert_answer(response, Y)
        self.assertEqual(self.metric(RUNS), 3)

    def test_a_bad_request_fails_alone(self):
        ports = [Port("i", ["n"], "int64")], [Port("y", ["n", 1])]
        ops = [Op("Gather", ["table", "i"], ["y"])]
        self.serve_ops(ops, *ports, "--batch-rows", "5", *UNTIL_FULL, weights={"table": TABLE})
        *good, bad = self.gather(*({"i": row(index, dtype="int64")} for index in range(5)))
        for value, response in zip(TABLE.values, good):
            self.assert_answer(response, Tensor([1, 1], [value]))
        self.assert_error(bad, 400, "Gather")
        self.assertGreater(self.metric('run_requests_total{model="model"}'), 5)

    def test_faults_that_would_cancel_in_a_batch_are_still_faults(self):
        ports = [Port("a", ["n"]), Port("b", ["n"])], [Port("y", ["n"])]
        self.serve_ops([Op("Add", ["a", "b"], ["y"])], *ports, *UNTIL_FULL)
        for response in self.gather({"a": row(1), "b": row(1, 2)}, {"a": row(1, 2), "b": row(1)}):
            self.assert_error(response, 400, "'n' is")

    def test_ragged_ids_are_joined_only_if_their_lengths_add_up(self):
        ops = [Op("SparseLengthsSum", ["table", "ids", "lengths"], ["y"])]
        self.write("net.pb", caffe2_net(ops, ["table", "ids", "lengths"], ["y"]))
        self.write("init.pb", caffe2_init_net({"table": TABLE}))
        hints = ["--shape", "ids:total,int64", "--shape", "lengths:batch,int32"]
        self.serve("net.pb", "--init", "init.pb", "--name", "model", *hints, "--batch-rows", "4", *UNTIL_FULL)

        def bags(ids, lengths):
            return {"ids": row(*ids, dtype="int64"), "lengths": row(*lengths, dtype="int32")}

        first, second, third = self.gather(bags([0, 1, 3], [2, 1]), bags([], [0]), bags([2, 2], [2]))
        self.assert_answer(first, Tensor([2, 1], [11, 1000]))
        self.assert_answer(second, Tensor([1, 1], [0]))
        self.assert_answer(third, Tensor([1, 1], [200]))
        self.assertEqual(self.metric(RUNS), 1)
        for response in self.gather(bags([0, 1, 2], [1, 1]), bags([3], [1, 1])):
            self.assert_error(response, 400, "lengths")


class Pressure(ServerCase):
    def serve_slowly(self, *flags):
        """A run takes a second, and can't be interrupted."""
        ops = [Op("Tanh", [f"v{i}"], [f"v{i + 1}"]) for i in range(50)]
        self.write("model.onnx", onnx_model(ops, [Port("v0", ["n"])], [Port("v50", ["n"])]))
        self.serve("model.onnx", "--backend", os.environ["SLOW_PLUGIN"], "--batch-rows", "1", *flags)

    def test_a_full_queue_gives_503(self):
        self.serve("model.onnx", "--max-queue", "2", "--batch-wait", "2000000")
        waiting = [self.infer_later({"x": X}) for _ in range(2)]
        self.wait_until(lambda: self.metric(QUEUED) == 2)
        self.assert_error(self.infer({"x": X}), 503, "the queue is full")
        for future in waiting:
            self.assert_answer(future.result(), Y)

    def test_a_deadline_holds_in_the_queue_and_in_a_run(self):
        self.serve_slowly()
        self.assert_error(
            self.infer({"v0": row(0)}, parameters={"timeout": 200_000}), 503, "200 ms while it ran"
        )
        self.assert_error(
            self.infer({"v0": row(0)}, parameters={"timeout": 1000}), 503, "1 ms while it was queued"
        )
        self.assert_answer(self.infer({"v0": row(0)}), row(0))

    def test_a_request_cannot_lengthen_the_servers_timeout(self):
        self.serve_slowly("--request-timeout", "100")
        self.assert_error(self.infer({"v0": row(0)}, parameters={"timeout": 2**62}), 503, "timeout of 100 ms")

    def test_sigterm_answers_what_has_begun_and_refuses_the_rest(self):
        self.serve_slowly()
        idle, kept_alive = self.connect(), self.connect()
        begun = [self.infer_later({"v0": row(0)})]
        self.wait_until(lambda: self.metric(WAITED) > 0)  # it has left the queue, so it runs
        begun += [self.infer_later({"v0": row(0)}) for _ in range(2)]
        self.wait_until(lambda: self.metric(QUEUED) == 2)
        self.server.send_signal(signal.SIGTERM)
        self.wait_until(self.is_refusing)
        kept_alive.sendall(b"GET /v2/health/ready HTTP/1.1\r\nHost: a\r\n\r\n")
        self.assertTrue(kept_alive.recv(100).startswith(b"HTTP/1.1 503"))
        for future in begun:
            self.assert_answer(future.result(), row(0))
        self.assertEqual(self.server.wait(60), 0)
        self.assertEqual(idle.recv(1), b"")

    def is_refusing(self):
        try:
            self.connect()
        except ConnectionError:
            return True
        return False


class Folder(ServerCase):
    def control(self, name, action, headers=None):
        return self.call("POST", f"/v2/repository/models/{name}/{action}", headers=headers)

    def index(self):
        return {model["name"]: model for model in self.call("POST", "/v2/repository/index").json()}

    def test_each_layout_is_found(self):
        for name, content in {
            "plain.onnx": adder(1),
            "boxed/model.onnx": adder(2),
            "numbered/9/model.onnx": adder(3),
            "numbered/10/model.onnx": adder(4),
            "numbered/11/notes.txt": b"",
            "old/predict_net.pb": self.read("net.pb"),
            "old/init_net.pb": self.read("init.pb"),
            "old.flags": b"\xef\xbb\xbf# Saved on Windows\r\n\r\n--shape  x:batch,3 \r\n--max-batch=8",
            ".hidden.onnx": b"",
            "README.md": b"",
        }.items():
            self.write(f"my models/{name}", content)
        started = self.serve("my models")
        self.assertEqual(
            [model["name"] for model in started["models"]], ["boxed", "numbered", "old", "plain"]
        )
        for name, amount in ("plain", 1), ("boxed", 2), ("numbered/versions/10", 4):
            self.assert_answer(self.infer({"x": row(0)}, model=name), row(amount))
        self.assert_answer(self.infer({"x": X}, model="old"), Y)
        self.assertEqual(self.get("/v2/models/old")["parameters"], {"batch_rows": 8})
        self.assertEqual(self.get("/v2/models/plain")["parameters"], {"batch_rows": 64})

    def test_folders_that_cannot_be_served(self):
        self.write("empty/notes.txt", b"")
        self.write("twice/a.onnx", adder(1))
        self.write("twice/a/model.onnx", adder(1))
        self.write("flagged/a.onnx", adder(1))
        self.write("flagged/a.flags", b"--port 1")
        for folder, words in (
            ("empty", "has no NAME.onnx"),
            ("twice", "would be the model 'a'"),
            ("flagged", "a.flags"),
        ):
            result = self.execute("serve", folder, "--port", "0")
            self.assertEqual(result.returncode, 1)
            self.assertIn(words, result.stderr)

    def test_reloading_under_traffic_fails_no_request(self):
        self.write("models/model.onnx", adder(0))
        self.serve("models", "--runners", "2")
        is_over = threading.Event()

        def keep_asking(value):
            amounts = []
            while not is_over.is_set():
                response = self.infer({"x": row(value)})
                self.assertEqual(response.status, 200, response.body)
                amounts.append(response.json()["outputs"][0]["data"][0] - value)
            return amounts

        clients = [self.clients.submit(keep_asking, 100 * i) for i in range(6)]
        try:
            for amount in range(1, 21):
                self.write("models/model.onnx", adder(amount))  # in place, as cp does
                self.assertEqual(self.control("model", "load").status, 200)
                self.assert_answer(self.infer({"x": row(0)}), row(amount))
        finally:
            is_over.set()
        for amounts in (client.result() for client in clients):
            self.assertEqual(amounts, sorted(amounts))
            self.assertLessEqual(set(amounts), set(range(21)))
        self.assertGreater(len({amount for client in clients for amount in client.result()}), 1)

    def test_a_failed_reload_keeps_the_old_model(self):
        self.serve(self.write("model.onnx", adder(1)))
        self.write("model.onnx", adder(2)[:-30])
        self.assert_error(self.control("model", "load"), 400, "model.onnx")
        self.assertEqual(self.index()["model"]["state"], "READY")
        self.assertIn("model.onnx", self.index()["model"]["reason"])
        self.assertEqual(self.metric('failed_loads_total{model="model"}'), 1)
        self.assert_answer(self.infer({"x": row(0)}), row(1))

    def test_sighup_follows_the_folder(self):
        self.write("models/gone.onnx", adder(1))
        self.serve("models")
        (self.folder / "models/gone.onnx").rename(self.folder / "models/new.onnx")
        self.server.send_signal(signal.SIGHUP)
        self.wait_until(lambda: b"reloaded" in self.read("log"))
        self.assert_error(self.infer({"x": row(0)}, model="gone"), 404, "no model 'gone'")
        self.assert_answer(self.infer({"x": row(math.pi)}, model="new"), row(1 + math.pi))

    def test_only_listed_models_are_loaded_and_not_for_a_web_page(self):
        self.write("models/a.onnx", adder(1))
        self.serve("models")
        self.assert_error(self.control("..", "load"), 404, "no files for a model '..'")
        self.assert_error(self.control("a", "unload", {"Origin": "http://page.invalid"}), 403, "own machine")
        self.assertEqual(self.control("a", "unload").status, 200)
        self.assertEqual(self.index()["a"], {"name": "a", "state": "UNAVAILABLE", "reason": "unloaded"})
        self.assertEqual(self.control("a", "load").status, 200)
        self.assert_answer(self.infer({"x": row(0)}, model="a"), row(1))
