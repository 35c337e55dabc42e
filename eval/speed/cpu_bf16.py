"""Stock Axolotl rejects bf16 on a CPU. This plugin gives it PPCL's dtypes: bf16 matmuls and fp32 weights."""

from typing import Any

import torch
from axolotl.integrations.base import BasePlugin
from axolotl.utils.dict import DictDefault


class CPUBF16Plugin(BasePlugin):
    def load_datasets(self, cfg: DictDefault, preprocess: bool = False) -> None:
        """This is the last hook before `torch_dtype` is read. Returning None leaves data loading to Axolotl."""
        if cfg.device == "cpu":
            cfg.torch_dtype = torch.float32

    def get_training_args(self, cfg: DictDefault) -> dict[str, Any]:
        return {"use_cpu": cfg.device == "cpu"}
