"""The command, with a backend that accepts ops and then can't compile them."""

from __future__ import annotations

import os
from pathlib import Path

from command_case import BOTH, CommandCase

PLUGIN = Path(os.environ["SAVING_PLUGIN"]).resolve()
