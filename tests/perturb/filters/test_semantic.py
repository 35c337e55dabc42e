import os
import subprocess
import sys

import pytest

from axolotl_ppcl import PPCLError, make_twins
from axolotl_ppcl.data.words import join_words
from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.perturb.filters import semantic
from axolotl_ppcl.perturb.filters.bertscore import BertScorer
from axolotl_ppcl.perturb.filters.semantic import SemanticFilter
from axolotl_ppcl.workflows.demo.synthetic import generate_synthetic_examples
from tests.support import tiny
from tests.support.perturb import TEXT_PAIRS, compute_bertscores, create_bertscore_config


@pytest.mark.parametrize(
    ("options", "expected_indices"),
    [
        ({"kind": "oronym"}, {2}),
        ({"kind": "synonym"}, {2}),
        ({"kind": "oronym", "min_bertscore": 0.9}, {0, 2}),
        ({"kind": "oronym", "bertscore_layer": 17}, {0, 2}),
        ({"kind": "typo", "min_bertscore": 0.85}, {0, 2}),
    ],
)
def test_prefilter_applies_only_to_default_settings(options, expected_indices):
    prefilter_scores, final_scores = {"a": 0.9, "b": 0.86, "c": 0.86}, {"a": 0.1, "b": 0.99, "c": 0.5}
    semantic_filter = SemanticFilter(PerturbationConfig(**options))
    semantic_filter._prefilter_cache = lambda pairs: [prefilter_scores[candidate] for _, candidate in pairs]
    semantic_filter.bertscore_cache = lambda pairs: [final_scores[candidate] for _, candidate in pairs]
    assert semantic_filter.find_rejections([(("source",), (word,)) for word in "abc"]).keys() == expected_indices


def test_rejected_candidates_are_retried(encoder_directory):
    examples = generate_synthetic_examples(train_count=60, test_count=0)

    def score_twins(**options):
        twins = make_twins(examples, create_bertscore_config(encoder_directory, **options))
        pairs = [
            (join_words(example.words), join_words(twin.example.words))
            for example, twin in zip(examples, twins, strict=True)
            if twin
        ]
        return sorted(compute_bertscores(encoder_directory, pairs))

    unfiltered_scores = score_twins(min_bertscore=0)
    threshold = sum(unfiltered_scores[29:31]) / 2
    first_attempt_scores = score_twins(min_bertscore=threshold, attempts=1)
    retried_scores = score_twins(min_bertscore=threshold)
    assert min(retried_scores) >= threshold
    assert len(unfiltered_scores) - 30 == len(first_attempt_scores) < len(retried_scores) < len(unfiltered_scores)


def test_revision_invalidates_cached_scores(encoder_directory, cache_directory, monkeypatch):
    config = create_bertscore_config(encoder_directory)
    with monkeypatch.context() as patch:
        patch.setattr(semantic, "_BERTSCORE_REVISION", 1)
        patch.setattr(BertScorer, "__call__", lambda _, pairs: [dict.fromkeys(pairs, -1.0)])
        assert SemanticFilter(config).bertscore_cache(TEXT_PAIRS) == [-1.0] * 3
    expected = compute_bertscores(encoder_directory, TEXT_PAIRS)
    assert SemanticFilter(config).bertscore_cache(TEXT_PAIRS) == pytest.approx(expected)


def test_model_without_entailment_class_is_rejected(encoder_directory):
    with pytest.raises(PPCLError, match="no class called entailment"):
        make_twins(tiny.EXAMPLES, {"casing": {"min_entailment": 0.5, "entailment_model": str(encoder_directory)}})


def test_default_entailment_model_rejects_changed_meaning():
    """The only test that downloads a model. It runs in a subprocess, since this process has HF_HUB_OFFLINE=1."""
    code = """
from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.perturb.filters.semantic import SemanticFilter
pairs = [
    ("lights on", "lights off"),
    ("set an alarm", "cancel an alarm"),
    ("set an alarm for six", "the soup is too salty"),
    ("fly from rome to oslo", "fly from oslo to rome"),
    ("set an alarm for six", "please set an alarm at six"),
]
semantic_filter = SemanticFilter(PerturbationConfig(kind="paraphrase"))
print(sorted(semantic_filter.find_rejections([(source.split(), candidate.split()) for source, candidate in pairs])))
"""
    environment = os.environ | {"HF_HUB_OFFLINE": "0"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False)
    if "cannot find this model" in result.stderr:
        pytest.skip("the Hugging Face Hub cannot be reached")
    assert result.stdout.strip() == "[0, 1, 2, 3]", result.stderr
