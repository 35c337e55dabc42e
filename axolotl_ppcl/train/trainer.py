"""Axolotl's trainer with the PPCL loss, for tokenized pairs from any `PairSource`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from axolotl.core.trainers.base import AxolotlTrainer
from axolotl.utils.dict import DictDefault
from torch import Tensor, nn
from transformers import EvalPrediction
from transformers.utils import ModelOutput

from axolotl_ppcl.config.ppcl import GroupDROConfig
from axolotl_ppcl.loss import LOSS_TERMS

from .collator import Batch
from .forward import disable_lora_input_casting, get_loss_targets
from .group_dro import GroupDROCallback
from .hub import HubMixin
from .interfaces import ModelMetadata, PairSource
from .private_api import PrivateAPIMixin
from .sampler import EpochSampler


class PPCLTrainer(HubMixin, PrivateAPIMixin, AxolotlTrainer):
    # Axolotl's `ppl` is exp(loss), which is meaningless for a sum of three terms.
    reports_token_perplexity = False

    @classmethod
    def requires_all_columns(cls, cfg: DictDefault) -> bool:
        return True

    def configure(
        self,
        source: PairSource,
        model_metadata: ModelMetadata,
        loss_weights: Sequence[float],
        group_dro: GroupDROConfig | None = None,
    ) -> None:
        """Complete the initialization. Axolotl calls the constructor, with the data sets of `source`.

        Args:
            source: The pairs, their sampling order and the validation metrics.
            model_metadata: The files to save with the weights.
            loss_weights: The weight of each of `LOSS_TERMS`.
            group_dro: How to weight `source.groups`. None weights all rows equally.
        """
        self.source, self.model_metadata, self.loss_weights = source, model_metadata, loss_weights
        self.loss_is_scaled_for_ga = True
        self.compute_metrics = self._compute_validation_metrics
        self._loss_weight_tensor = torch.tensor(loss_weights, device=self.args.device)
        # Each term's sum and count since the last log.
        self._term_totals = torch.zeros(2, len(LOSS_TERMS), device=self.args.device)
        self._group_dro = None
        if group_dro and source.groups:
            self._group_dro = GroupDROCallback(group_dro, source.groups, self.accelerator)
            self.add_callback(self._group_dro)

    def create_train_sampler(self) -> EpochSampler:
        return EpochSampler(
            self.source.rows_per_epoch,
            self.source.shuffle_seed,
            epoch_count=len(self.source.train_dataset) // self.source.rows_per_epoch,
            get_epoch=lambda: int(self.state.epoch or 0),
        )

    def compute_step_divisors(self, batches: list[Batch], device: torch.device) -> Tensor:
        """Return each term's divisor over all ranks, divided by the world size because engines average gradients."""
        divisors = torch.zeros(len(LOSS_TERMS), device=device)
        for batch in batches:
            divisors += get_loss_targets(batch).compute_divisors().sum(0).to(device)
        return self.accelerator.reduce(divisors, "sum").clamp_min(1) / self.accelerator.num_processes

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        with disable_lora_input_casting(self.model, self.accelerator.native_amp):
            return super().training_step(*args, **kwargs)

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, *, num_items_in_batch: Tensor
    ) -> Tensor:
        if self.args.include_tkps:
            self.record_token_count(inputs["target_ids"])
        row_weights = self._group_dro.get_row_weights(inputs["group_indices"]) if self._group_dro else 1
        weights = row_weights * self._loss_weight_tensor / num_items_in_batch
        loss, statistics = self._compute_loss_and_statistics(model, inputs, weights)
        term_sums_and_counts = statistics[:, :2]
        if self._group_dro:
            self._group_dro.accumulate_losses(inputs["group_indices"], term_sums_and_counts)
        self._term_totals += term_sums_and_counts.sum(0)
        return loss

    @torch.no_grad()
    def prediction_step(self, model: nn.Module, inputs: Batch, *_: object, **__: object) -> tuple[None, Tensor, Tensor]:
        """Return per-pair sums as logits, and counts and divisors as labels, so no metric depends on the batch size."""
        with self.compute_loss_context_manager():
            batch = self.move_to_device(inputs)
            _loss, statistics = self._compute_loss_and_statistics(model, batch, self._loss_weight_tensor)
        return None, statistics[:, 0], statistics[:, 1:]

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            self.store_metrics(_compute_term_means(*self.accelerator.reduce(self._term_totals, "sum").tolist()))
            self._term_totals.zero_()
        super().log(logs, start_time)

    def save_companion_files(self, directory: Path) -> None:
        self.model_metadata.save_manifest(directory)
        # Transformers omits the tokenizer from FSDP's sharded checkpoints.
        self.processing_class.save_pretrained(directory)

    def _compute_loss_and_statistics(self, model: nn.Module, batch: Batch, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss, and [pair_count, 3, term_count] sums, counts and divisors."""

        def forward(**inputs: Any) -> ModelOutput:
            self.add_token_type_ids(inputs)
            return model(**inputs)

        loss, sums = self.source.compute_batch_loss(self.model, batch, weights, forward)
        targets = get_loss_targets(batch)
        return loss, torch.stack([sums, targets.count_terms().to(sums), targets.compute_divisors().to(sums)], dim=1)

    def _compute_validation_metrics(self, outputs: EvalPrediction) -> dict[str, float]:
        sums, (counts, divisors) = outputs.predictions.sum(0, dtype=float), outputs.label_ids.sum(0, dtype=float)
        term_means = _compute_term_means(sums.tolist(), counts.tolist())
        loss = float(sums / divisors @ self.loss_weights)
        with self.compute_loss_context_manager():
            # `eval_batch_size` counts pairs, each of two sequences.
            scores = self.source.compute_scores(self.model, 2 * self.args.eval_batch_size)
        return {"loss": loss, **term_means, **scores}


def _compute_term_means(sums: list[float], counts: list[float]) -> dict[str, float]:
    return {term: total / count for term, total, count in zip(LOSS_TERMS, sums, counts, strict=True) if count}
