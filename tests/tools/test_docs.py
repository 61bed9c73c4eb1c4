"""The manual's commands run and print what it shows, its C compiles, and its links lead somewhere.

scripts/check_install.sh runs the whole programs of backends.md and embedding.md, and tests/python the Python.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from command_case import COMMAND, SOURCE_ROOT, WEIGHTS, CommandCase
from files import Op, Port, caffe2_net, onnx_model

PAGES = [SOURCE_ROOT / "README.md", SOURCE_ROOT / "CONTRIBUTING.md", *sorted(SOURCE_ROOT.glob("docs/*.md"))]
CHECKED_ELSEWHERE = {"backends.md", "embedding.md", "CONTRIBUTING.md"}

# A synopsis, a server that never ends, and a vendor's files. Other tests run the last three kinds.
NOT_RUNNABLE = re.compile(r"MODEL|BACKEND|nettransform serve|opencl|/opt/acme")
VARIES = re.compile(r"nettransform tune")


def blocks(language):
    for page in PAGES:
        if page.name not in CHECKED_ELSEWHERE:
            text = page.read_text(encoding="utf-8")
            for block in re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
                yield page.name, block.replace("\\\n", "")


def without_times(text):
    return re.sub(r"[\d.]+ ms", "ms", text).splitlines()


class Commands(CommandCase):
    def setUp(self):
        """Small nets and test plug-ins stand in for the reader's own."""
        super().setUp()
        for name in ["digits.onnx", "digits_input.npy"]:
            shutil.copy(SOURCE_ROOT / "examples" / name, self.folder)
        for name, variable in {"dense": "DENSE", "acme": "SAVING", "slow_tanh": "SLOW"}.items():
            shutil.copy(os.environ[f"{variable}_PLUGIN"], self.folder / f"{name}.so")
        ports = [Port("x", ["batch", "sequence"])], [Port("y", ["batch", "sequence"])]
        self.write("distilbert.onnx", onnx_model([Op("Softmax", ["x"], ["y"])], *ports, {}))
        self.write("net.pb", caffe2_net([Op("Relu", ["data"], ["y"])], ["data"], ["y"]))
        self.write(
            "predict_net.pb", caffe2_net([Op("Sigmoid", ["dense"], ["y"])], ["dense", *WEIGHTS], ["y"])
        )
        shutil.copy(self.folder / "init.pb", self.folder / "init_net.pb")

    def shell(self, line):
        words = shlex.split(line.partition(" | ")[0], comments=True)
        environment = os.environ | {"NETTRANSFORM_PLUGIN_PATH": str(self.folder)}
        result = subprocess.run(
            [COMMAND, *words[1:]],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_each_command_runs(self):
        lines = [(page, line) for page, block in blocks("sh") for line in block.splitlines()]
        chosen = [(page, line) for page, line in lines if line.startswith("nettransform ")]
        self.assertGreater(len(chosen), 10)
        for page, line in chosen:
            if not NOT_RUNNABLE.search(line):
                with self.subTest(page=page, line=line):
                    self.shell(line)

    def test_each_session_prints_what_is_shown(self):
        sessions = [(page, part) for page, block in blocks("console") for part in block.split("$ ")[1:]]
        self.assertGreater(len(sessions), 4)
        for page, session in sessions:
            line, _, shown = session.partition("\n")
            with self.subTest(page=page, line=line):
                printed = without_times(self.shell(line))
                for expected in [] if VARIES.match(line) else without_times(shown):
                    if expected not in ("", "..."):
                        self.assertIn(expected, printed)


class Text(CommandCase):
    def test_each_fragment_of_c_compiles(self):
        fragments = list(blocks("c"))
        self.assertGreater(len(fragments), 10)
        outside = re.compile(r"^#include .*?\n|^static .*?^}\n", re.MULTILINE | re.DOTALL)
        prelude = Path(__file__).with_name("docs_prelude.h")
        flags = [
            "-std=c11",
            "-Werror",
            "-Wformat",
            "-fsyntax-only",
            "-I",
            SOURCE_ROOT / "include",
            "-include",
            prelude,
        ]
        for page, fragment in fragments:
            source = (
                f"{''.join(outside.findall(fragment))}\nvoid use(void) {{\n{outside.sub('', fragment)}\n}}\n"
            )
            self.write("fragment.c", source.encode())
            command = [*shlex.split(os.environ["C_COMPILER"]), *flags, self.folder / "fragment.c"]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            with self.subTest(page=page):
                self.assertEqual(result.returncode, 0, result.stderr)

    def test_each_link_leads_somewhere(self):
        for page in PAGES:
            prose = "".join(page.read_text(encoding="utf-8").split("```")[::2])
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
                target = page.parent / path if path else page
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                        self.assertIn(
                            anchor, [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
                        )
