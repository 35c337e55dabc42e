"""Examples, twins and reports that are built without a model."""

from dataclasses import replace

from axolotl_ppcl import Prediction
from axolotl_ppcl.eval.overlap import Overlap
from axolotl_ppcl.eval.report import Report
from axolotl_ppcl.eval.suite import EvaluationSuite
from tests.support import tiny


def build_examples(row_count, slot_row_count=None):
    """The first `slot_row_count` examples have a slot. By default all do."""
    slot_row_count = row_count if slot_row_count is None else slot_row_count
    return [
        tiny.parse_example(
            f"bring {index} {'[flavour : mint] ' * (index < slot_row_count)}teas", "order", id=str(index)
        )
        for index in range(row_count)
    ]


def build_twin(example, **overrides):
    fields = {"id": f"{example.id}:twin", "source_id": example.id, "words": (*example.words, "um")}
    return replace(example, **fields | overrides)


def build_report(clean, twins=None, error_ids=(), seen_indices=(), set_name="noise", **fields):
    """The predicted intent is wrong for each id in `error_ids`. By default each example has one twin."""
    examples_by_set = {"clean": clean, set_name: list(map(build_twin, clean)) if twins is None else twins}
    predictions = {
        name: [
            Prediction(example.words, example.spans, "other" if example.id in error_ids else example.intent)
            for example in examples
        ]
        for name, examples in examples_by_set.items()
    }
    provenance = EvaluationSuite(clean, (), (), 0).build_provenance(clean, None, "constrained", {})
    overlap = {"model": Overlap("hashes", frozenset(seen_indices))}
    return Report(provenance, examples_by_set, {"model": predictions}, overlap=overlap, **fields)
