"""The table of perturbation kinds.

To add a kind, write `kinds/<name>.py` with `create_perturbation(context: KindContext) -> Perturbation`, and add one
line to `KINDS`. The module is imported on first use, because some kinds take seconds to import.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class KindSpec:
    name: str
    is_english_only: bool = False
    # Default filter thresholds. 0 disables a filter.
    min_bertscore: float = 0.0
    min_entailment: float = 0.0
    # Whether the kind itself runs a neural model, regardless of its filters.
    needs_model: bool = False
    # Whether the kind reads a table of pairs from the config's `path`.
    needs_path: bool = False
    # Kinds that share one of these produce similar twins, so training on one partly covers the other.
    error_types: tuple[str, ...] = ()

    @property
    def module(self) -> str:
        return f"{__package__}.kinds.{self.name}"


KINDS = {
    spec.name: spec
    for spec in [
        KindSpec("oronym", is_english_only=True, min_bertscore=0.85, error_types=("sound",)),
        KindSpec("synonym", is_english_only=True, min_bertscore=0.85, error_types=("wording",)),
        KindSpec("paraphrase", is_english_only=True, min_entailment=0.9, needs_model=True, error_types=("wording",)),
        KindSpec("speech", is_english_only=True, error_types=("sound",)),
        KindSpec("word_noise", error_types=("sound", "spelling", "insertion")),
        KindSpec("noisy_channel", needs_path=True, error_types=("sound", "spelling", "logged")),
        KindSpec("typo", error_types=("spelling",)),
        KindSpec("glyph"),
        KindSpec("casing"),
        KindSpec("punctuation"),
        KindSpec("inflection", is_english_only=True),
        KindSpec("abbreviation", is_english_only=True),
        KindSpec("filler", is_english_only=True, error_types=("insertion",)),
        KindSpec("slot_value"),
        KindSpec("pairs", needs_path=True, error_types=("logged",)),
    ]
}
# Applies to every `module:function` kind.
CUSTOM_KIND = KindSpec("custom")
