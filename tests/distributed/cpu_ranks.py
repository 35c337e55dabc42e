"""A plugin that makes Axolotl's real engines run on CPU ranks."""

import os
import signal

import torch
from accelerate import ParallelismConfig, PartialState
from accelerate.utils import DistributedType
from axolotl.integrations.base import BasePlugin
from transformers import TrainerCallback

from axolotl_ppcl.train import device_config

# On import, because `PPCLPlugin.register`, which chooses the precision, runs before the hooks of other plugins.
if os.environ.get("EMULATE_BF16"):
    device_config.has_bf16 = lambda device: True


def _prepare_gloo_backend(state, *_, **__):
    # accelerate allows FSDP only on what it takes for accelerators.
    is_fsdp = os.environ.get("ACCELERATE_USE_FSDP") == "true"
    return "gloo", DistributedType.MULTI_GPU if is_fsdp else DistributedType.MULTI_CPU


class CPURanksPlugin(BasePlugin):
    def register(self, cfg):
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            return
        os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu"
        torch.cuda.can_device_access_peer = lambda *_: True
        PartialState._prepare_backend = _prepare_gloo_backend
        PartialState._reset_state()
        build_mesh = ParallelismConfig.build_device_mesh
        ParallelismConfig.build_device_mesh = lambda config, device_type=None: build_mesh(config, "cpu")

    def load_datasets(self, cfg, preprocess=False):
        cfg.device_map = {"": "cpu"}

    def add_callbacks_post_trainer(self, cfg, trainer):
        return [_KillCallback()]


class _KillCallback(TrainerCallback):
    def on_step_begin(self, args, state, control, **_):
        if str(state.global_step) == os.environ.get("KILL_AT_STEP"):
            os.kill(os.getpid(), signal.SIGKILL)
