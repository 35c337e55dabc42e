"""Everything that a run prepares before its model loads: from a recipe to a `PairSource`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from random import Random
from typing import Self

from axolotl.common.const import DEFAULT_DATASET_PREPARED_PATH
from axolotl.common.datasets import TrainDatasetMeta
from axolotl.loaders import load_tokenizer
from axolotl.utils.dict import DictDefault
from axolotl.utils.logging import get_logger
from transformers import PreTrainedModel

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.config.recipe import Recipe
from axolotl_ppcl.data import Example
from axolotl_ppcl.data.labels import check_label_case
from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.inference.calibration import Calibration
from axolotl_ppcl.inference.decoder import Decoder
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.inference.provenance import AdapterBase
from axolotl_ppcl.inference.slot_resolution import SlotResolver
from axolotl_ppcl.modeling.distributed import DistributedContext
from axolotl_ppcl.perturb.corrections import hash_corrected_utterances
from axolotl_ppcl.prompt_strategies import PromptFormat, tagger
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.terminal import escape_control_characters

from .causal_setup import CausalSetup
from .corpus import SamplingConfig, read_corpus, read_lexicon, select_unseen_examples
from .fingerprint import TrainingFingerprint
from .interfaces import PairEncoder, PairSource, RowGroups
from .model_setup import ModelSetup
from .pair_dataset import LazyPairDataset, TwinSource
from .pairs import render_first_pair
from .prompt_format import resolve_prompt_format
from .resume import resolve_resume_checkpoint
from .tagger import TaggerSetup
from .twins import OnDemandTwins, PrecomputedTwins, RunTwins, TwinSpec, can_draw_on_demand
from .validation import Validator

# Axolotl shows messages only from loggers in its namespace.
LOG = get_logger("axolotl.ppcl")

_MAX_CHECKED_EXAMPLES = 20_000


@dataclass(frozen=True)
class TrainingJob:
    source: PairSource
    step_count: int
    model_setup: ModelSetup
    # The parts of the manifest that do not depend on the model.
    calibration: Calibration
    slot_resolver: SlotResolver
    fingerprint: TrainingFingerprint
    training_hashes: TrainingHashes

    @property
    def dataset_meta(self) -> TrainDatasetMeta:
        return TrainDatasetMeta(self.source.train_dataset, self.source.eval_dataset, total_num_steps=self.step_count)

    @classmethod
    def prepare(cls, cfg: DictDefault, recipe: Recipe, config: PPCLConfig) -> Self:
        """Read, perturb and tokenize the data. Every rank must call this.

        Args:
            cfg: Axolotl's validated config. This resolves its checkpoint, tokenizer and sequence length in place.
            recipe: The raw recipe, with the keys that Axolotl's validation drops.
            config: The validated `ppcl:` block.
        """
        distributed = DistributedContext.from_process_group()
        train, validation = read_corpus(recipe)
        check_label_case(train + validation)
        groups = _assign_groups(train, config.group_dro.by) if config.group_dro else None
        fingerprint = TrainingFingerprint.from_config(recipe, config, [train, validation], distributed.world_size)
        _resolve_checkpoint(cfg, fingerprint)

        _check_out_of_scope_intent(config, train)
        model_setup = _create_model_setup(cfg, config, train, validation)
        pair_encoder, calibration = model_setup.pair_encoder, Calibration(out_of_scope_intent=config.out_of_scope)
        slot_lexicon, normalize_text = read_lexicon(recipe), model_setup.codec.format.normalize_text
        slot_resolver = SlotResolver.from_training(slot_lexicon, train, lambda text: normalize_text(text).words)
        training_hashes = TrainingHashes.from_examples(train, validation).merge(_load_previous_hashes(cfg))
        validation = _drop_trained_examples(validation, training_hashes)
        # Before the twins, whose filters can take minutes, so that an example that is too long fails at once.
        for example in train + validation:
            pair_encoder.encode_pair(example, None)

        sampling, rows_per_epoch = SamplingConfig.from_recipe(recipe), len(train) * config.twins_per_row
        step_count, epoch_count = _count_steps_and_epochs(cfg, sampling, rows_per_epoch, distributed.world_size)
        sampled_indices = sampling.compute_sampled_indices(len(train), config.twins_per_row, distributed.world_size)
        twin_epoch_count = epoch_count if config.fresh_twins else 1
        twin_spec = TwinSpec(config, train, validation, sampling.seed, twin_epoch_count, sampled_indices, slot_lexicon)
        twins, twin_source = _prepare_twins(cfg, twin_spec, distributed)
        _check_twin_lengths(pair_encoder, twins)

        def create_decoder(model: PreTrainedModel, batch_size: int) -> Decoder:
            return Decoder(model_setup.create_backend(model, batch_size), calibration, slot_resolver)

        validation_twins = [twin.example for row_twins in twins.validation for twin in row_twins]
        validator = Validator(create_decoder, validation, validation_twins)
        _resolve_greater_is_better(cfg, validator)
        train_dataset = LazyPairDataset(
            train, twin_source, pair_encoder, config.twins_per_row, twin_epoch_count, groups
        )
        eval_dataset = LazyPairDataset(
            validation, PrecomputedTwins([twins.validation]), pair_encoder, config.twins_per_row
        )
        if cfg.is_preprocess:
            LOG.info(f"PPCL: a training row, decoded.\n{render_first_pair(pair_encoder, train_dataset)}")
        source = PairSource(
            train_dataset,
            rows_per_epoch,
            sampling.shuffle_seed,
            eval_dataset if validation else None,
            validator.compute_scores,
            model_setup.compute_batch_loss,
            groups,
        )
        training_hashes = training_hashes.merge(_hash_noise(twins, config, train + validation))
        return cls(source, step_count, model_setup, calibration, slot_resolver, fingerprint, training_hashes)

    def build_manifest(self, cfg: DictDefault, model: PreTrainedModel) -> ModelManifest:
        """`model` has been resized for the tokenizer, and has no adapter yet."""
        base_model = AdapterBase.from_model(model, cfg.base_model, cfg.revision_of_model) if cfg.adapter else None
        manifest = ModelManifest.from_model(model, self.model_setup.codec, base_model)
        return manifest._replace(calibration=self.calibration, slot_resolver=self.slot_resolver)


def _check_out_of_scope_intent(config: PPCLConfig, train: Sequence[Example]) -> None:
    if config.out_of_scope and {example.intent for example in train} == {config.out_of_scope}:
        raise PPCLError("ppcl.out_of_scope: every training row has this intent. Add rows of other intents.")


def _assign_groups(examples: Sequence[Example], column: str) -> RowGroups:
    groups = RowGroups.from_row_names([example.get_group(column) for example in examples])
    if len(groups.names) < 2:
        raise PPCLError(
            f"ppcl.group_dro.by: all training rows have the same {column}. Use a column with at least two values."
        )
    return groups


def _resolve_checkpoint(cfg: DictDefault, fingerprint: TrainingFingerprint) -> None:
    if not cfg.is_preprocess:
        resolve_resume_checkpoint(cfg, fingerprint)
    if cfg.resume_from_checkpoint:
        LOG.info(f"PPCL: resuming from {cfg.resume_from_checkpoint}")


def _create_model_setup(
    cfg: DictDefault, config: PPCLConfig, train: list[Example], validation: list[Example]
) -> ModelSetup:
    tokenizer = load_tokenizer(cfg)
    match resolve_prompt_format(cfg, config.label_tokens, train + validation, tokenizer, train):
        case PromptFormat() as prompt_format:
            return CausalSetup(cfg, config, prompt_format, tokenizer)
        case tagger.Format() as tagger_format:
            return TaggerSetup(cfg, config, tagger_format, tokenizer, train)
    raise PPCLError("datasets: the strategy's `Format` class is not a `PromptFormat`. Derive it from that class.")


def _load_previous_hashes(cfg: DictDefault) -> TrainingHashes:
    """Merge the training hashes of the models that this run continues."""
    models = filter(None, (cfg.base_model, cfg.lora_model_dir, cfg.resume_from_checkpoint))
    return reduce(TrainingHashes.merge, map(TrainingHashes.load, models), TrainingHashes.from_examples((), ()))


def _drop_trained_examples(validation: Sequence[Example], training_hashes: TrainingHashes) -> list[Example]:
    unseen_examples = select_unseen_examples(validation, training_hashes.trained)
    if validation and not unseen_examples:
        raise PPCLError(
            f"{validation[0].location}: all {len(validation):,} validation rows are training rows of this run or of "
            "the model that it continues. Set `test_datasets` to other rows, or give both stages one `val_set_size`."
        )
    return unseen_examples


def _count_steps_and_epochs(
    cfg: DictDefault, sampling: SamplingConfig, rows_per_epoch: int, world_size: int
) -> tuple[int, int]:
    """A partial last epoch counts as one."""
    round_steps = math.floor if cfg.dataloader_drop_last else math.ceil
    steps_per_epoch = max(1, round_steps(rows_per_epoch / sampling.count_rows_per_step(world_size)))
    step_count = cfg.max_steps or math.ceil(cfg.num_epochs * steps_per_epoch)
    return step_count, math.ceil(step_count / steps_per_epoch)


def _prepare_twins(cfg: DictDefault, spec: TwinSpec, distributed: DistributedContext) -> tuple[RunTwins, TwinSource]:
    """Return the twins that are generated before training, and the source of the training twins.

    If the data loader draws the training twins, only a sample of the first epoch's is generated, for checks and logs.
    """
    twin_source: TwinSource
    if can_draw_on_demand(spec.config):
        indices = sorted(spec.sampled_indices or range(len(spec.train)))
        sample = set(Random(0).sample(indices, min(len(indices), _MAX_CHECKED_EXAMPLES)))
        spec = replace(spec, epoch_count=1, sampled_indices=sample)
        twins = distributed.run_on_rank_zero(spec.generate_twins)
        twin_source = OnDemandTwins(spec.create_generator(), spec.train, spec.seed, spec.config.twins_per_row)
    else:
        cache_directory = Path(cfg.dataset_prepared_path or DEFAULT_DATASET_PREPARED_PATH)
        twins = distributed.run_on_rank_zero(
            partial(spec.load_or_generate_twins, cache_directory, should_save=bool(cfg.dataset_prepared_path))
        )
        twin_source = PrecomputedTwins(twins.train)
    _log_twin_statistics(twins, spec.sampled_indices)
    return twins, twin_source


def _check_twin_lengths(pair_encoder: PairEncoder, twins: RunTwins) -> None:
    for row_twins in chain(*twins.train, twins.validation):
        for twin in row_twins:
            pair_encoder.encode_pair(twin.example, None)


def _log_twin_statistics(twins: RunTwins, sampled_indices: set[int] | None) -> None:
    if not twins.statistics:
        LOG.info("PPCL: the recipe has no perturbations, so this is plain supervised training.")
        return
    first_epoch = twins.train[0]
    indices = range(len(first_epoch)) if sampled_indices is None else sampled_indices
    paired_count = sum(bool(first_epoch[index]) for index in indices)
    LOG.info(
        f"PPCL: {paired_count} of {len(indices)} training rows have a twin; "
        f"{len(indices) - paired_count} have the clean term alone."
    )
    for note in twins.statistics:
        LOG.info(f"PPCL: {escape_control_characters(note)}")


def _resolve_greater_is_better(cfg: DictDefault, validator: Validator) -> None:
    if cfg.metric_for_best_model:
        default = validator.is_greater_better(cfg.metric_for_best_model)
        cfg.greater_is_better = default if cfg.greater_is_better is None else cfg.greater_is_better


def _hash_noise(twins: RunTwins, config: PPCLConfig, sources: Sequence[Example]) -> TrainingHashes:
    examples = (twin.example for epoch_twins in twins.train for row_twins in epoch_twins for twin in row_twins)
    kinds = (step.kind for perturbation in config.perturbations for step in perturbation.steps)
    corrected = hash_corrected_utterances(config.perturbations, sources)
    return replace(TrainingHashes.from_examples(examples, (), kinds), corrected=corrected)
