"""The perturbation kinds, one module each. `perturb/registry.py` lists them and explains how to add one."""

import re
from collections.abc import Sequence
from importlib import import_module

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.slot_lexicon import EMPTY_LEXICON, SlotLexicon
from axolotl_ppcl.perturb.config import PerturbationConfig
from axolotl_ppcl.perturb.pair_table import omit_clean_text, read_pair_rows
from axolotl_ppcl.perturb.registry import KINDS
from axolotl_ppcl.perturb.twin import Perturbation
from axolotl_ppcl.utils.errors import PPCLError

from .context import KindContext
from .custom import CustomPerturbation

_ENGLISH_LOCALE = re.compile(r"(en|eng|english)([-_ ].*)?", re.IGNORECASE)


def create_perturbation(
    config: PerturbationConfig,
    corpus: Sequence[Example],
    held_out: Sequence[Example] = (),
    slot_lexicon: SlotLexicon = EMPTY_LEXICON,
) -> Perturbation:
    """Create the perturbation of one step of a chain. See `KindContext` for the arguments."""
    context = KindContext(config, corpus, held_out, slot_lexicon)
    if _requires_english(config):
        _check_english_locale(config.kind, context.examples)
    return import_module(config.kind_spec.module).create_perturbation(context)


def collect_fingerprint_inputs(perturbations: Sequence[PerturbationConfig]) -> list[object]:
    """Return what each step depends on beyond its config: a table's rows, a custom kind's source code, or None.

    This imports each `module:function` kind, so call it only after the recipe has been validated.
    """
    return [_read_fingerprint_input(step) for config in perturbations for step in config.steps]


def is_english(locale: str | None) -> bool:
    """Whether `locale` is English. A missing locale counts as English."""
    return not locale or bool(_ENGLISH_LOCALE.fullmatch(locale))


def _read_fingerprint_input(config: PerturbationConfig) -> object:
    if config.kind_spec.needs_path:
        rows = [row.fields for row in read_pair_rows(str(config.path), config.reader_options)]
        # Earlier releases read only pairs with ids, and hashed them without a `clean` field.
        return [
            omit_clean_text(row) if config.kind == "pairs" and row.keys() & {"id", "source_id"} else row for row in rows
        ]
    return None if config.kind in KINDS else CustomPerturbation(config.kind).read_module_source()


def _requires_english(config: PerturbationConfig) -> bool:
    # A user's paraphrase model may support other languages.
    is_default_model = config.paraphrase_model == PerturbationConfig.model_fields["paraphrase_model"].default
    return config.kind_spec.is_english_only and (config.kind != "paraphrase" or is_default_model)


def _check_english_locale(kind: str, examples: Sequence[Example]) -> None:
    first_example_by_locale = {example.locale: example for example in reversed(examples)}
    for locale, example in first_example_by_locale.items():
        if not is_english(locale):
            raise PPCLError(
                f"{example.location}: this row's locale is {locale}, but {kind} supports only English. "
                "Use word_noise, typo, glyph, casing, punctuation, pairs, or a `paraphrase_model` for that language."
            )
