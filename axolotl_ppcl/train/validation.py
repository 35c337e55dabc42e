"""Accuracy and performance drop rates (PDR) during training, from the decoder and the scorer of `ppcl eval`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from axolotl_ppcl.data import Example
from axolotl_ppcl.eval.scoring import METRICS, score
from axolotl_ppcl.inference.decoder import Decoder
from axolotl_ppcl.loss import LOSS_TERMS
from axolotl_ppcl.modeling.distributed import DistributedContext
from axolotl_ppcl.utils.errors import PPCLError

if TYPE_CHECKING:
    from transformers import PreTrainedModel
    from transformers.utils import ModelOutput

# The values of `metric_for_best_model` that need no twins.
CLEAN_METRICS = ("loss", "ce_clean", *METRICS)


@dataclass(frozen=True)
class Validator:
    # Takes the model and a batch size.
    create_decoder: "Callable[[PreTrainedModel, int], Decoder]"
    examples: Sequence[Example]
    twins: Sequence[Example]

    @property
    def score_names(self) -> list[str]:
        """The scores that are defined for these examples and twins."""
        is_undefined = {
            "domain_accuracy": not any(example.domain for example in self.examples),
            "slot_f1": not any(example.spans for example in self.examples),
        }
        metrics = [metric for metric in METRICS if not is_undefined.get(metric)]
        twin_metrics = [name for metric in metrics for name in (f"perturbed_{metric}", f"{METRICS[metric]}_pdr")]
        return metrics + (twin_metrics if self.twins else [])

    def is_greater_better(self, metric: str) -> bool:
        """Transformers would maximize a PDR, like any metric whose name does not end in `loss`.

        Raises `PPCLError` if this run does not log `metric`.
        """
        if not self.examples:
            raise PPCLError(
                "metric_for_best_model: there are no validation rows. Set `val_set_size` or `test_datasets`."
            )
        name, loss_names = metric.removeprefix("eval_"), ["loss", *(LOSS_TERMS if self.twins else LOSS_TERMS[:1])]
        logged_names = loss_names + self.score_names
        if name not in logged_names:
            raise PPCLError(
                f"metric_for_best_model: this run has no {metric!r}. Use one of: {', '.join(logged_names)}."
            )
        return not (name in loss_names or name.endswith("_pdr"))

    def compute_scores(self, model: "PreTrainedModel", batch_size: int) -> dict[str, float]:
        """Decode the examples and twins, sharded over all ranks, and return each of `score_names`.

        A PDR is NaN while its clean score is 0. Omitting it would break transformers' model card.
        """
        distributed = DistributedContext.from_process_group()
        synchronized_model = _SynchronizedModel(model, distributed)
        decoder = self.create_decoder(synchronized_model, batch_size)
        predictions = decoder.answer(
            [example.words for example in (*self.examples, *self.twins)],
            distributed=_SynchronizedContext(distributed.rank, distributed.world_size, model=synchronized_model),
        )
        clean_count = len(self.examples)
        scores = score(self.examples, predictions[:clean_count], self.twins or None, predictions[clean_count:])
        return {name: math.nan if scores[name] is None else scores[name] for name in self.score_names}


class _SynchronizedModel:
    """Makes every rank run the same number of forward passes, which sharded weights require."""

    def __init__(self, model: "PreTrainedModel", distributed: DistributedContext) -> None:
        self._model, self._distributed = model, distributed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __call__(self, **inputs: Any) -> "ModelOutput":
        self._distributed.all_gather(True)
        return self._model(**inputs)

    @torch.no_grad()
    def wait_for_other_ranks(self) -> None:
        """Run dummy forward passes for as long as any rank is still decoding."""
        while any(self._distributed.all_gather(False)):
            self._model(input_ids=torch.zeros(1, 1, dtype=torch.long, device=self._model.device), use_cache=False)


@dataclass(frozen=True, kw_only=True)
class _SynchronizedContext(DistributedContext):
    model: _SynchronizedModel

    def merge_shards[Key, Value](self, local_results: Mapping[Key, Value]) -> dict[Key, Value]:
        self.model.wait_for_other_ranks()
        return super().merge_shards(local_results)
