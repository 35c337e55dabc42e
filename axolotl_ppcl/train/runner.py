"""Training in the current process, so that several runs import Axolotl once."""

import gc
import os
import signal
from collections.abc import Callable
from functools import cache
from pathlib import Path

import axolotl.train  # noqa: F401  `do_train` would import it only after `gc.freeze`.
from accelerate.state import AcceleratorState
from axolotl.cli.args import TrainerCliArgs
from axolotl.cli.config import load_cfg
from axolotl.cli.train import do_train
from axolotl.integrations.base import BasePlugin, PluginManager
from axolotl.utils.dict import DictDefault
from axolotl.utils.tee import close_debug_log
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback

from axolotl_ppcl.utils.errors import PPCLError


class _StepCallback(TrainerCallback):
    def __init__(self, on_step: Callable[[], object]) -> None:
        self._on_step = on_step

    def on_step_end(self, *_: object, **__: object) -> None:
        self._on_step()


class _ProgressPlugin(BasePlugin):
    """Replaces the trainer's progress bar with log lines and calls to `on_step`."""

    def __init__(self, on_step: Callable[[], object]) -> None:
        super().__init__()
        self._on_step = on_step

    def post_trainer_create(self, cfg: DictDefault, trainer: Trainer) -> None:
        if trainer.pop_callback(ProgressCallback):
            trainer.add_callback(PrinterCallback)
        trainer.add_callback(_StepCallback(self._on_step))
        # Axolotl validates before the first step whenever `eval_strategy` is set, even to `no`.
        if cfg.eval_strategy == "no":
            trainer.args.eval_on_start = False


def train_recipe(recipe_path: Path, on_step: Callable[[], object]) -> None:
    """Train as `accelerate launch -m axolotl.cli.train` does on one device, calling `on_step` after each step."""
    # With the tee of the standard streams, `close_debug_log` deadlocks: the tee's finalizer takes a lock that it holds.
    os.environ["AXOLOTL_TEE_STDOUT"] = "0"
    plugins, interrupt_handler = PluginManager.get_instance().plugins, signal.getsignal(signal.SIGINT)
    try:
        cfg = load_cfg(str(recipe_path))
        # Axolotl's `debug.log` would duplicate the caller's log, with local paths, in the model's directory.
        close_debug_log()
        Path(cfg.output_dir, "debug.log").unlink(missing_ok=True)
        _freeze_imported_objects()
        plugins[__name__] = _ProgressPlugin(on_step)
        do_train(cfg, TrainerCliArgs())
    except SystemExit as error:
        # The plugin exits with a message on invalid input, and Axolotl's SIGINT handler exits with 0.
        if not error.code:
            raise KeyboardInterrupt from None
        raise PPCLError(str(error.code)) from None
    finally:
        plugins.pop(__name__, None)
        signal.signal(signal.SIGINT, interrupt_handler)
        AcceleratorState._reset_state()


@cache
def _freeze_imported_objects() -> None:
    """Axolotl collects garbage five times a run, and each collection would scan the objects of all its imports."""
    gc.freeze()
