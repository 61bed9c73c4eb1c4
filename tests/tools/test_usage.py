"""Help, and the parsing of flags."""

import re
import subprocess
import sys
from pathlib import Path

from command_case import COMMAND, ONNX, SOURCE_ROOT, CommandCase

COMMANDS = ["inspect", "transform", "run", "bench", "tune", "verify", "serve"]


def flags_in(help_page):
    return set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", help_page, re.MULTILINE))


class Help(CommandCase):
    def test_version(self):
        self.assertRegex(self.text("--version"), r"\Anettransform \d+\.\d+\.\d+\n\Z")

    def test_overview_has_commands_examples_and_options(self):
        page = self.text("--help")
        self.assert_says(page, *COMMANDS, "Examples:", "min_ops=", "cpu.isa=", "Exit status")
        self.assertEqual(self.text("-h"), page)
        self.assertEqual(self.text("help"), page)

    def test_a_command_lists_the_flags_that_it_takes(self):
        every_flag = flags_in(self.text("--help"))
        for command in COMMANDS:
            page = self.text(command, "--help")
            self.assertEqual(self.text("help", command), page)
            self.assertIn(f"\n  nettransform {command} ", page)
            for flag in every_flag:
                refused = f"is not a flag of '{command}'" in self.execute(command, flag).stderr
                self.assertEqual(refused, flag not in flags_in(page), (command, flag))

    def test_pages_fit_a_terminal(self):
        for words in [["--help"], *([command, "--help"] for command in COMMANDS)]:
            self.assertLessEqual(max(map(len, self.text(*words).splitlines())), 80, words)

    def test_the_manual_has_every_flag(self):
        manual = (SOURCE_ROOT / "docs/cli.md").read_text(encoding="utf-8")
        in_tables = {
            flag
            for cell in re.findall(r"^\| `-.*?\|", manual, re.MULTILINE)
            for flag in re.findall(r"--[a-z-]+", cell)
        }
        self.assertEqual(in_tables, flags_in(self.text("--help")))

    def test_the_man_page_is_that_of_the_help(self):
        script = SOURCE_ROOT / "scripts/make_man_page.py"
        made = subprocess.run(
            [sys.executable, script, COMMAND], check=True, capture_output=True, text=True
        ).stdout
        self.assertEqual((SOURCE_ROOT / "packaging/nettransform.1").read_text(), made, "run ./dev docs")


class Parsing(CommandCase):
    def test_flags_go_anywhere_in_either_form(self):
        for words in [
            ["model.onnx", "--block", "1"],
            ["--block", "1", "model.onnx"],
            ["--block=1", "model.onnx"],
        ]:
            self.assertEqual(len(self.json("transform", *words)["partitions"]), 2)

    def test_two_dashes_end_the_flags(self):
        self.write("-odd.onnx", self.read("model.onnx"))
        self.assertIn("ONNX", self.text("inspect", "--", "-odd.onnx"))

    def test_bad_commands(self):
        self.assert_exits(2, [], "a command is needed")
        self.assert_exits(2, ["explode"], "unknown command 'explode'")
        self.assert_exits(2, ["help", "explode"], "unknown command 'explode'")
        self.assert_exits(2, ["--json", "inspect"], "a command is needed before '--json'")

    def test_one_model_is_needed(self):
        for command in COMMANDS:
            self.assert_exits(2, [command], "needs a MODEL", f"nettransform {command} --help")
        self.assert_exits(2, ["run", "net.pb", "init.pb"], "'init.pb'", "--init")

    def test_bad_flags(self):
        self.assert_exits(2, ["run", *ONNX, "--fast"], "unknown flag '--fast'")
        self.assert_exits(2, ["run", *ONNX, "--thread=2"], "unknown flag '--thread'")
        self.assert_exits(2, ["run", *ONNX, "--runs", "3"], "--runs is not a flag of 'run'")
        self.assert_exits(2, ["run", *ONNX, "--json=yes"], "--json takes no value")
        for rest in [["--init"], ["--init="], ["--init", "--json"]]:
            self.assert_exits(2, ["run", *ONNX, *rest], "--init needs a value")

    def test_malformed_values_are_found_before_the_model_is_read(self):
        values = {
            "--shape": ["x", "x:2,,3", "x:-2", "x:99999999999999999999"],
            "--block": ["one", "3-1", "1,,2", "-1"],
            "--block-op": [","],
            "--threads": ["many", "-1", "1.5"],
            "--max-batch": ["big", "-8"],
            "--max-seq": ["8x"],
            "--bound": ["n", "n=", "=4", "n=-1", "n=99999999999999999999"],
            "--option": ["min_ops", "min_ops=few", "colour=red", "cpu.isa=quantum"],
            "--input": ["x.npy"],
            "--runs": ["0", "ten", "1e3", "100000001"],
        }
        for flag, bad_values in values.items():
            for value in bad_values:
                self.assert_exits(2, ["bench", "absent.onnx", flag, value], f"{flag} {value}: ")
        self.assert_exits(2, ["run", *ONNX, "--output-dir", "out", "--output-format", "csv"], "npy or pb")
        self.assert_exits(2, ["run", *ONNX, "--output-format", "pb"], "--output-dir")

    def test_a_failed_write_is_an_error(self):
        if not Path("/dev/full").exists():
            self.skipTest("there is no /dev/full")
        for words in [["--help"], ["inspect", *ONNX], ["transform", *ONNX, "--json"]]:
            with Path("/dev/full").open("wb") as full:
                result = self.execute(*words, stdout=full)
            self.assertEqual(result.returncode, 1)
            self.assertIn("nettransform: cannot write to standard output", result.stderr)
