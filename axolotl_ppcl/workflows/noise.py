"""The noise that a workflow tests under."""

from collections.abc import Collection, Sequence

from axolotl_ppcl.data import Example
from axolotl_ppcl.eval.trained_noise import classify_noise
from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.perturb.kinds import is_english
from axolotl_ppcl.perturb.registry import KINDS

from .statistics import DataStatistics

# In order of preference. None needs a download.
_UNTRAINED_KIND_CANDIDATES = ("filler", "abbreviation", "inflection", "punctuation", "glyph")


def supports_english_kinds(examples: Sequence[Example]) -> bool:
    """The English-only kinds refuse any row of another locale, and are meaningless for other languages."""
    has_english_locales = all(is_english(example.locale) for example in examples)
    return has_english_locales and DataStatistics.from_examples(examples).is_english


def choose_untrained_perturbations(
    trained_kinds: Collection[str], examples: Sequence[Example]
) -> list[PerturbationConfig]:
    """Return one kind for `examples` that does not overlap with `trained_kinds`, or none if every candidate does."""
    is_english_data = supports_english_kinds(examples)
    return [
        PerturbationConfig(kind=kind)
        for kind in _UNTRAINED_KIND_CANDIDATES
        if (is_english_data or not KINDS[kind].is_english_only)
        and classify_noise([kind], trained_kinds) in ("no", None)
    ][:1]
