"""Running Axolotl in a subprocess, through `accelerate launch`."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import psutil


def launch_training(recipe_path: Path, launcher_options: Sequence[str], log_file: TextIO) -> bool:
    """Train with standard output redirected to `log_file`, and return whether the exit status is 0.

    An exception during the wait, such as `KeyboardInterrupt`, terminates the launcher and all of its descendants.
    """
    command = [sys.executable, "-m", "accelerate.commands.launch", "--quiet", *launcher_options]
    command += ["-m", "axolotl.cli.train", str(recipe_path)]
    with psutil.Popen(command, stdout=log_file, stdin=subprocess.DEVNULL) as launcher:
        try:
            return launcher.wait() == 0
        except BaseException:
            with suppress(psutil.NoSuchProcess):
                for process in [*launcher.children(recursive=True), launcher]:
                    with suppress(psutil.NoSuchProcess):
                        process.terminate()
            raise
