"""Having Axolotl load, initialize and save an encoder as a tagger."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from axolotl.loaders.utils import load_model_config
from axolotl.utils.dict import DictDefault
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoModelForTokenClassification,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.data import Example
from axolotl_ppcl.inference.backends.tagger import TaggerBackend
from axolotl_ppcl.inference.manifest import find_manifest
from axolotl_ppcl.modeling.capabilities import get_capabilities
from axolotl_ppcl.modeling.devices import get_default_device
from axolotl_ppcl.modeling.distributed import DistributedContext
from axolotl_ppcl.modeling.encoder import get_max_token_count
from axolotl_ppcl.modeling.hub import HubUnavailableError
from axolotl_ppcl.modeling.loading import load_pretrained
from axolotl_ppcl.prompt_strategies import tagger
from axolotl_ppcl.train.model_setup import ModelSetup
from axolotl_ppcl.train.sharding import gather_parameters
from axolotl_ppcl.utils.errors import PPCLError

from .classifier import compute_initial_classifier
from .forward import TaggerCollator, compute_tagger_loss
from .pairs import TaggerPairEncoder
from .prototypes import compute_prototypes


class TaggerSetup(ModelSetup):
    collator_class = TaggerCollator
    codec: tagger.TaggerCodec

    def __init__(
        self,
        cfg: DictDefault,
        config: PPCLConfig,
        tagger_format: tagger.Format,
        tokenizer: PreTrainedTokenizerBase,
        examples: Sequence[Example],
    ) -> None:
        """Set the model class and the sequence length in `cfg`. `examples` are the training examples."""
        _check_encoder(cfg)
        codec = tagger.TaggerCodec(tagger_format, tokenizer)
        cfg.type_of_model, cfg.num_labels = "AutoModelForTokenClassification", len(codec.format.classes)
        # A previous tagger's classifier has another shape if labels were added or removed.
        cfg.overrides_of_model_kwargs = (cfg.overrides_of_model_kwargs or {}) | {"ignore_mismatched_sizes": True}
        cfg.sequence_len = min(cfg.sequence_len, get_max_token_count(load_model_config(cfg)))
        self.codec, self._examples, self._out_of_scope_intent = codec, examples, config.out_of_scope
        self.pair_encoder = TaggerPairEncoder(codec, config, cfg.sequence_len)
        self.compute_batch_loss = partial(compute_tagger_loss, codec.format)

    def supports_packing(self, model_type: str) -> bool:
        return get_capabilities(model_type).supports_encoder_packing

    def create_backend(self, model: PreTrainedModel, batch_size: int) -> TaggerBackend:
        return TaggerBackend(model, self.codec, batch_size=batch_size)

    def prepare_model_loading(self, cfg: DictDefault) -> None:
        """This loads a copy of the model, since ZeRO-3 and FSDP cannot run Axolotl's before training."""
        distributed = DistributedContext.from_process_group()
        self._classifier_rows = distributed.run_on_rank_zero(partial(self._compute_initial_classifier, cfg))

    def prepare_base_model(self, cfg: DictDefault, model: PreTrainedModel) -> None:
        super().prepare_base_model(cfg, model)
        weight, bias = model.classifier.weight, model.classifier.bias
        with torch.no_grad(), gather_parameters(weight, bias):
            weight.copy_(self._classifier_rows[:, :-1])
            bias.copy_(self._classifier_rows[:, -1])
        class_names = [f"{field}:{label}" for field, label in self.codec.format.classes]
        model.config.id2label = dict(enumerate(class_names))
        model.config.label2id = {name: index for index, name in enumerate(class_names)}
        # Trained embeddings would drift from those of the words that the data lacks. They are also half or more of
        # the weights. `unfrozen_parameters` overrides this.
        model.get_input_embeddings().requires_grad_(False)

    def save_trained_state(self, model: PreTrainedModel, directory: Path, should_save: bool) -> None:
        if examples := [example for example in self._examples if example.intent != self._out_of_scope_intent]:
            prototypes = compute_prototypes(model.eval(), self.codec, examples)
            if should_save:
                prototypes.save(directory)

    def _compute_initial_classifier(self, cfg: DictDefault) -> torch.Tensor:
        try:
            previous_manifest = find_manifest(cfg.base_model, revision=cfg.revision_of_model)
        except HubUnavailableError:
            previous_manifest = None
        model = load_pretrained(
            AutoModelForTokenClassification,
            cfg.base_model,
            allow_missing=["classifier."],
            revision=cfg.revision_of_model,
            dtype=torch.float32,
            trust_remote_code=False,
        )
        previous_format = previous_manifest.format if previous_manifest else None
        return compute_initial_classifier(
            model.to(get_default_device()).eval(), self.codec, self._examples, previous_format
        )


def _check_encoder(cfg: DictDefault) -> None:
    model_config = load_model_config(cfg)
    if type(model_config) not in MODEL_FOR_MASKED_LM_MAPPING or getattr(model_config, "is_encoder_decoder", False):
        raise PPCLError(
            f"base_model: {cfg.base_model} is a {model_config.model_type} model, and the tagger needs an encoder. "
            "Use one such as sentence-transformers/all-MiniLM-L6-v2, or the `echo` strategy."
        )
