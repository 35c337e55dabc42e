"""The minimum sample sizes at which the absence of failures is evidence."""

import math
from collections.abc import Iterable

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.training_hashes import hash_utterances

_SIGNIFICANCE_LEVEL = 0.05


def compute_min_row_count(failure_rate: float) -> int:
    """Return the smallest sample size at which `failure_rate` gives at least one failure with probability 0.95."""
    return math.ceil(math.log(_SIGNIFICANCE_LEVEL) / math.log(1 - failure_rate))


def count_utterances(examples: Iterable[Example]) -> int:
    """Count distinct utterances, because duplicates are not independent samples."""
    return len(hash_utterances(examples))


# 14 and 29. A test set of 30 rows can pass the gate even if some rows get no twin.
MIN_GATE_ROWS, MIN_CALIBRATION_ROWS = compute_min_row_count(0.2), compute_min_row_count(0.1)
