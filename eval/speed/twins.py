"""Generating synonym twins, against nlpaug and TextAttack, and filtering candidates, against bert-score."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from axolotl_ppcl import Example, make_twins
from axolotl_ppcl.data.words import Words, join_words
from axolotl_ppcl.perturb import PerturbationConfig, TwinGenerator
from axolotl_ppcl.perturb.filters.semantic import SemanticFilter

from .measuring import Measurement, compare_measurements, measure_command, measure_workload, round_significant
from .setup import BenchmarkSetup

_SYNONYM_EXAMPLE_COUNT, _SYNONYM_RUN_COUNT = 10_000, 3
_FILTER_EXAMPLE_COUNT, _CANDIDATES_PER_EXAMPLE = 150, 5
_UNFILTERED_SYNONYMS = {"kind": "synonym", "min_bertscore": 0}
_FILTER_CONFIG = PerturbationConfig(kind="oronym")

# The words of a source example and of a candidate twin.
type CandidatePair = tuple[Words, Words]


def benchmark_perturb(setup: BenchmarkSetup) -> dict[str, Any]:
    """Each run has a new process, so no implementation has cached WordNet lookups."""
    examples = setup.load_examples("train")[:_SYNONYM_EXAMPLE_COUNT]
    runs = [
        measure_workload(_prepare_synonyms, examples, run_count=1, warmup_count=0) for _ in range(_SYNONYM_RUN_COUNT)
    ]
    ours = runs[0]._replace(run_seconds=[run.seconds for run in runs])
    with TemporaryDirectory() as directory:
        texts_path = Path(directory, "texts")
        texts_path.write_text("\n".join(example.text for example in examples))
        rivals = {
            "nlpaug": _measure_augmenter(setup, "nlpaug", texts_path, _SYNONYM_RUN_COUNT),
            "textattack": _measure_augmenter(setup, "textattack", texts_path, 1),
        }
    return compare_measurements(
        ours,
        min(rivals.values(), key=lambda rival: rival.seconds),
        rivals={name: rival.to_json() for name, rival in rivals.items()},
        rows_changed={name: measurement.result for name, measurement in ({"ours": ours} | rivals).items()},
    )


def benchmark_filter(setup: BenchmarkSetup) -> dict[str, Any]:
    pairs = _generate_candidate_pairs(setup)
    ours, rival = (
        measure_workload(prepare, pairs, run_count=2, warmup_count=0)
        for prepare in (_prepare_semantic_filter, _prepare_bert_score)
    )
    return compare_measurements(
        ours,
        rival,
        pairs=len(pairs),
        same_decisions=round_significant(1 - len(ours.result ^ rival.result) / len(pairs)),
        rejected={"ours": len(ours.result), "rival": len(rival.result)},
    )


def _prepare_synonyms(examples: list[Example]) -> Callable[[], int]:
    """The workload returns the number of examples that have a twin."""
    make_twins([Example("", ("play", "the", "next", "song"), (), "music")], _UNFILTERED_SYNONYMS)
    return lambda: sum(twin is not None for twin in make_twins(examples, _UNFILTERED_SYNONYMS))


def _measure_augmenter(setup: BenchmarkSetup, library: str, texts_path: Path, run_count: int) -> Measurement:
    command = [setup.augmenter_python, Path(__file__).with_name("augmenters.py"), library, texts_path]
    # Keep the script's directory out of `sys.path`, where modules such as `setup.py` would shadow the libraries'.
    runs = [measure_command(command, run_count=1, env=os.environ | {"PYTHONSAFEPATH": "1"}) for _ in range(run_count)]
    reports = [json.loads(run.result.splitlines()[-1]) for run in runs]
    return Measurement([report["seconds"] for report in reports], runs[0].peak_mb, result=reports[0]["changed_count"])


def _generate_candidate_pairs(setup: BenchmarkSetup) -> list[CandidatePair]:
    """Use the first `_FILTER_EXAMPLE_COUNT` sampled examples that have `_CANDIDATES_PER_EXAMPLE` candidates."""
    examples = Random(0).sample(setup.load_examples("test"), 3 * _FILTER_EXAMPLE_COUNT)
    generator = TwinGenerator(examples, [{"kind": "oronym", "min_bertscore": 0}, _UNFILTERED_SYNONYMS])
    twins_by_example = generator.generate_twins(examples, per_row=_CANDIDATES_PER_EXAMPLE)
    pairs = [
        (example.words, twin.example.words)
        for example, twins in zip(examples, twins_by_example, strict=True)
        if len(twins) == _CANDIDATES_PER_EXAMPLE
        for twin in twins
    ]
    return pairs[: _FILTER_EXAMPLE_COUNT * _CANDIDATES_PER_EXAMPLE]


def _prepare_semantic_filter(pairs: list[CandidatePair]) -> Callable[[], set[int]]:
    """The workload loads the model, writes to an empty cache, and returns the indices of the rejected pairs."""
    # The filter imports this lazily, and import time is not part of the measurement.
    import axolotl_ppcl.perturb.filters.bertscore  # noqa: F401

    def find_rejected_indices() -> set[int]:
        with TemporaryDirectory() as os.environ["PPCL_CACHE"]:
            return set(SemanticFilter(_FILTER_CONFIG).find_rejections(pairs))

    return find_rejected_indices


def _prepare_bert_score(pairs: list[CandidatePair]) -> Callable[[], set[int]]:
    """The workload loads the model, and returns the indices of the rejected pairs."""
    from bert_score import BERTScorer
    from transformers import AutoTokenizer

    sources, candidates = (list(map(join_words, side)) for side in zip(*pairs, strict=True))
    model_name, min_bertscore = _FILTER_CONFIG.bertscore_model, _FILTER_CONFIG.thresholds[0]

    def find_rejected_indices() -> set[int]:
        scorer = BERTScorer(model_type=model_name, num_layers=17)
        scorer._tokenizer = AutoTokenizer.from_pretrained(model_name, add_prefix_space=True)
        f1_scores = scorer.score(candidates, sources)[2].tolist()
        return {index for index, f1 in enumerate(f1_scores) if f1 < min_bertscore}

    return find_rejected_indices
