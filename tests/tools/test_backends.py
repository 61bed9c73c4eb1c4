"""--backend loads plug-ins, and `backends` lists them."""

import os
from pathlib import Path

from command_case import ONNX, CommandCase

CARDS = os.environ["CARDS_PLUGIN"]


class Backends(CommandCase):
    def test_listing(self):
        words = ["backends", "--option", "card1.gain=3", "--backend", f"{CARDS}:cards=2,gain=2"]
        cpu, first, second = self.json(*words)["backends"]
        self.assertEqual((cpu["name"], cpu["plugin"], cpu["options"][0]["key"]), ("cpu", None, "isa"))
        self.assertEqual((first["name"], first["plugin"]), ("card0", CARDS))
        self.assertEqual([option["value"] for option in first["options"]], ["2", None])
        self.assertEqual((second["options"][0]["default"], second["options"][0]["value"]), ("1", "3"))
        self.assert_says(self.text(*words), "cpu (built in)\n", "  card1.gain=N (now '3')\n")

    def test_flags_give_the_priority(self):
        self.write("a=b/cards.so", Path(CARDS).read_bytes())
        for order, expected in [
            (["./a=b/cards.so", "cpu"], ["cpu", "card0", "cpu"]),
            (["left=a=b/cards.so", "right=a=b/cards.so"], ["left"]),
            (["cpu", CARDS], ["cpu"]),
        ]:
            flags = [f"--backend={name}" for name in order]
            cut = self.json("transform", *ONNX, *flags)["partitions"]
            self.assertEqual([partition["backend"] for partition in cut], expected)
            self.assert_computes([*ONNX, "--input", "x=x.npy", *flags])

    def test_mistakes(self):
        self.assert_exits(
            1, ["backends", "--backend", "abacus"], "no backend 'abacus'", "abacus.so is not in"
        )
        self.assert_exits(1, ["backends", "--backend", "none.so"], "none.so", "No such file")
        self.assert_exits(1, ["backends", "--backend", "./model.onnx"], "can't be loaded")
        self.assert_exits(2, ["backends", "--backend", CARDS, "--option", "gain=0"], "expected 1 to 9")
        self.assert_exits(2, ["backends", *ONNX], "model.onnx")

    def test_a_file_that_is_cut_short(self):
        for size in [0, 30, 100, 1000, 5000]:
            self.write("short.so", Path(CARDS).read_bytes()[:size])
            self.assert_exits(1, ["backends", "--backend", "short.so"], "short.so", "can't be loaded")
