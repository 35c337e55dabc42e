"""An invariance test: the predicted intent should not change when a slot gets another value of its type."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.eval.breakdown import Outcome
from axolotl_ppcl.inference.protocols import IntentSlotModel
from axolotl_ppcl.perturb import TwinGenerator

from .batching import predict_intents
from .proportion import Proportion

_SWAPS_PER_EXAMPLE = 2


@dataclass(frozen=True)
class IntentFlip:
    id: str
    words: Words
    intent: str
    twin_words: Words
    predicted_intent: str | None


@dataclass(frozen=True)
class SlotShortcut:
    slot: str
    swap_count: int
    flip_rate: Proportion
    flips: list[IntentFlip]


def find_slot_shortcuts(
    model: IntentSlotModel, clean: Sequence[Outcome], train: Sequence[Example], seed: int
) -> list[SlotShortcut]:
    """Swap slot values in the correctly classified examples. Sort slots by descending lower bound of `flip_rate`."""
    examples = [outcome.example for outcome in clean if outcome.is_intent_correct and outcome.example.spans]
    generator = TwinGenerator(
        [*train, *(example for example, _ in clean)], [{"kind": "slot_value", "max_words": 1, "across_intents": True}]
    )
    twin_groups = [
        [twin.example for twin in twins] for twins in generator.generate_twins(examples, seed, _SWAPS_PER_EXAMPLE)
    ]
    prediction_groups = predict_intents(model, [[twin.words for twin in twins] for twins in twin_groups], "slot values")
    swap_counts, flips = Counter[str](), defaultdict(list)
    for example, twins, predictions in zip(examples, twin_groups, prediction_groups, strict=True):
        for twin, prediction in zip(twins, predictions, strict=True):
            slot = _find_swapped_slot(example, twin)
            swap_counts[slot] += 1
            if prediction.intent != example.intent:
                flips[slot].append(IntentFlip(example.id, example.words, example.intent, twin.words, prediction.intent))
    shortcuts = [
        SlotShortcut(slot, swap_count, Proportion.from_counts(len(flips[slot]), swap_count), flips[slot])
        for slot, swap_count in swap_counts.items()
    ]
    return sorted(shortcuts, key=lambda shortcut: (-shortcut.flip_rate.interval[0], shortcut.slot))


def _find_swapped_slot(example: Example, twin: Example) -> str:
    return next(
        span.label
        for span, twin_span in zip(example.spans, twin.spans, strict=True)
        if example.words[span.start : span.end] != twin.words[twin_span.start : twin_span.end]
    )
