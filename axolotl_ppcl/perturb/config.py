"""The schema of one entry of `perturbations` in a recipe."""

import re
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.utils.config_model import ConfigModel

from .registry import CUSTOM_KIND, KINDS, KindSpec

_IMPORT_PATH = re.compile(r"\w+([.:]\w+)+")


def needs_path(chain: str) -> bool:
    """Whether any of the kinds that `+` joins in `chain` reads a table of pairs."""
    return any(KINDS.get(kind.strip(), CUSTOM_KIND).needs_path for kind in chain.split("+"))


class FilterThresholds(NamedTuple):
    """The minimum scores of an accepted candidate. 0 disables a filter."""

    bertscore: float
    entailment: float


class PerturbationConfig(ConfigModel):
    """A perturbation kind, or a chain of kinds, with its options."""

    # Field names and defaults are stored in report.json and hashed into training.json.

    # One kind, or several joined by `+` and applied in order.
    kind: str
    # The relative sampling weight among several perturbations.
    weight: float = Field(default=1.0, gt=0)

    # Each field with a description is also a command-line flag.
    attempts: int = Field(default=4, ge=1, description="Maximum number of candidates to try for each twin.")
    max_words: int = Field(default=3, ge=1, description="Maximum number of edits in each twin.")

    min_bertscore: float | None = Field(default=None, ge=0, le=1, description="Minimum BERTScore F1; 0 disables it.")
    bertscore_model: str = Field(default="FacebookAI/roberta-large", description="Encoder for BERTScore.")
    bertscore_layer: int | None = Field(default=None, ge=0, description="Encoder layer; bert-score's by default.")
    min_entailment: float | None = Field(default=None, ge=0, le=1, description="Minimum entailment; 0 disables it.")
    entailment_model: str = Field(default="cross-encoder/nli-deberta-v3-base", description="NLI model for entailment.")

    wordnet: str | None = Field(default=None, description="WordNet directory or zip; else $PPCL_WORDNET or a download.")

    paraphrase_model: str = Field(default="HuggingFaceTB/SmolLM2-360M-Instruct", description="Seq2seq or chat model.")
    prompt: str | None = None
    temperature: float = Field(default=0.8, ge=0.01)

    # Whether `slot_value` may sample values from examples of other intents, which can change the meaning.
    across_intents: bool = False

    # The file that `pairs` or `noisy_channel` reads, and its reader options.
    path: str | None = None
    encoding: str = "utf-8"
    columns: dict[str, str] = Field(default={})

    @property
    def steps(self) -> list[Self]:
        """One config for each kind in the chain."""
        return [self.model_copy(update={"kind": kind.strip()}) for kind in self.kind.split("+")]

    @property
    def needs_model(self) -> bool:
        """Whether any step runs a neural model: a paraphraser, or a BERTScore or entailment filter."""
        return any(step.kind_spec.needs_model or any(step.thresholds) for step in self.steps)

    @property
    def kind_spec(self) -> KindSpec:
        """The registry entry of a single step."""
        return KINDS.get(self.kind, CUSTOM_KIND)

    @property
    def thresholds(self) -> FilterThresholds:
        """The thresholds of a single step, with its kind's defaults applied."""
        return FilterThresholds(
            self.kind_spec.min_bertscore if self.min_bertscore is None else self.min_bertscore,
            self.kind_spec.min_entailment if self.min_entailment is None else self.min_entailment,
        )

    @property
    def reader_options(self) -> ReaderOptions:
        return ReaderOptions.parse_block({"encoding": self.encoding, "columns": self.columns})

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, value: object) -> object:
        """Expand `oronym`, `{oronym: {max_words: 1}}` and `{pairs: FILE}` to `{kind: ..., ...}`."""
        if isinstance(value, str):
            return {"kind": value}
        if isinstance(value, dict) and len(value) == 1 and "kind" not in value:
            [(kind, options)] = value.items()
            if isinstance(options, dict | None):
                return {"kind": kind, **(options or {})}
            if needs_path(str(kind)):
                return {"kind": kind, "path": options}
        return value

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        kinds = [step.kind for step in self.steps]
        for kind in kinds:
            if kind not in KINDS and not _IMPORT_PATH.fullmatch(kind):
                raise ValueError(f"there is no kind {kind!r}. Use one of {', '.join(KINDS)}, or a module:function")
        if "pairs" in kinds[1:] or needs_path(self.kind) != (self.path is not None):
            raise ValueError(
                "`path` goes with `pairs`, which comes first in a chain, and with `noisy_channel`. "
                "Write {pairs: FILE} or {noisy_channel: FILE}"
            )
        if self.prompt is not None and "{text}" not in self.prompt:
            raise ValueError(f"`prompt` must contain the placeholder {{text}} for the utterance, got {self.prompt!r}")
        return self
