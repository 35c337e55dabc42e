"""The log of `ppcl train --pairs`, and those of its labels that can be trained on."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from axolotl_ppcl.data import Example, read_examples
from axolotl_ppcl.data.columns import FIELD_ALIASES
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.splits import normalize_split_name
from axolotl_ppcl.data.training_hashes import hash_utterances
from axolotl_ppcl.perturb.corrections import read_corrections
from axolotl_ppcl.perturb.join import join_pairs
from axolotl_ppcl.perturb.pair_table import is_correction_table
from axolotl_ppcl.utils.errors import PPCLError

LOG = logging.getLogger(__name__)

_ID_PREFIX = "pairs"


class LabelledLog(NamedTuple):
    # The recipe's data set entry, without `type`, and the examples that it reads.
    dataset: dict[str, Any]
    examples: list[Example]


def check_log(path: str, train: Sequence[Example], held_out: Sequence[Example]) -> LabelledLog | None:
    """Raise `PPCLError` if the log is invalid. Return it as a data set if it adds labelled rows to `train`.

    A data set entry cannot select rows, so the log is trained on whole or not at all.
    """
    reader_options = ReaderOptions(encoding=None)
    read_corrections(path, reader_options, train)
    if not is_correction_table(path, reader_options):
        return None
    joined = join_pairs(path, [*train, *held_out], reader_options, extra_id_prefix=_ID_PREFIX)
    if not joined.extra_sources:
        return None
    log = _read_labelled_log(path)
    if log is None or joined.ambiguous_count:
        cause = "other rows have no label, or contradict the data's"
    elif not all(source.slots_known for source in joined.extra_sources):
        cause = "the data has slots, and the log marks none"
    elif not (cause := _find_conflict(log.examples, train, held_out)):
        LOG.info(f"{path}: its {len(log.examples):,} labelled clean texts are added to the training rows.")
        return log
    LOG.warning(
        f"{path}: the labels of {len(joined.extra_sources):,} new utterances are not trained on, because {cause}. "
        "Add those rows to the data. The whole log still feeds noisy_channel."
    )
    return None


def _read_labelled_log(path: str) -> LabelledLog | None:
    for header in ("clean", *FIELD_ALIASES["clean"]):
        with suppress(PPCLError):
            columns = {"text": header, "id": ""}
            # The data's ids may be row numbers too.
            examples = [replace(row, id=f"{_ID_PREFIX}:{row.id}") for row in read_examples(path, columns=columns)]
            return LabelledLog({"path": path, "columns": columns}, examples)
    return None


def _find_conflict(examples: Sequence[Example], train: Sequence[Example], held_out: Sequence[Example]) -> str:
    """Return the reason why `examples` cannot join `train`, or an empty string."""
    has_other_split = any(normalize_split_name(example.split or "train") != "train" for example in examples)
    if has_other_split or hash_utterances(examples) & hash_utterances(held_out):
        return "the log also has dev or test rows"
    if not {(row.intent, row.domain) for row in examples} <= {(row.intent, row.domain) for row in train}:
        return "the training data lacks some of the log's intents, or has other domains for them"
    return ""
