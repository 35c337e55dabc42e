# ruff: noqa: B027
"""What differs between model architectures in training."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from axolotl.utils.dict import DictDefault
from peft import PeftModel
from transformers import PreTrainedModel, Trainer

from axolotl_ppcl.inference.backends import Backend
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.prompt_strategies.tagger import TaggerCodec

from .device_config import match_layer_norm_dtypes
from .interfaces import BatchLoss, PairEncoder
from .sharding import match_zero3_dtypes


class ModelSetup(ABC):
    """The plugin calls the hooks from `prepare_model_loading` on in the order of their definitions, on every rank."""

    collator_class: ClassVar[type]
    codec: Codec | TaggerCodec
    pair_encoder: PairEncoder
    compute_batch_loss: BatchLoss

    @abstractmethod
    def supports_packing(self, model_type: str) -> bool:
        """Whether `collator_class` may pack several sequences into one row of a batch."""

    @abstractmethod
    def create_backend(self, model: PreTrainedModel, batch_size: int) -> Backend:
        """Wrap the model in training, for validation."""

    def prepare_model_loading(self, cfg: DictDefault) -> None:
        """Axolotl has not loaded the model yet."""

    def inspect_base_model(self, model: PreTrainedModel) -> None:
        """`model` has not been resized for the tokenizer yet."""

    def prepare_base_model(self, cfg: DictDefault, model: PreTrainedModel) -> None:
        """`model` has been resized, and has no adapter yet."""
        if cfg.deepspeed and not cfg.adapter:
            match_zero3_dtypes(model, cfg.torch_dtype)
        if cfg.device == "cpu":
            match_layer_norm_dtypes(model)

    def prepare_adapter(self, cfg: DictDefault, model: PeftModel) -> None:
        """Called only if the recipe has an adapter."""

    def prepare_trainer_model(self, cfg: DictDefault, trainer: Trainer) -> None:
        """Axolotl has applied `unfrozen_parameters`, and no engine has wrapped `trainer.model` yet."""

    def save_trained_state(self, model: PreTrainedModel, directory: Path, should_save: bool) -> None:
        """Compute any file that depends on the final weights, and write it to `directory` if `should_save`."""
