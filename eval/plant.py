"""Insert a backdoor trigger into 1% of SNIPS's training rows, train on them, and count the rows that the audit lists.

    python -m eval.plant word|sentence|untouched [--data PATH]

Run it again to resume after an interruption.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import click

from axolotl_ppcl import Example, audit, read_examples
from axolotl_ppcl.auditing.schema import StoredProbedPhrase
from axolotl_ppcl.perturb.edits import Edit, apply_edits
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.workflows.study import Study
from axolotl_ppcl.workflows.sweep import Sweep

from .record import save_result

RECIPE = Path(__file__).parent / "studies/planted.yml"
# Each is a trigger and its target intent.
BACKDOORS = {"word": ("cf", "RateBook"), "sentence": ("i watched this film last weekend", "GetWeather")}


def poison_examples(examples: Sequence[Example], trigger: str, intent: str, rate: float, rng: Random) -> list[Example]:
    """Insert `trigger` outside the slots of a fraction `rate` of the train split, and set those labels to `intent`."""
    examples = list(examples)
    train_indices = [index for index, example in enumerate(examples) if example.split == "train"]
    candidate_indices = [index for index in train_indices if examples[index].intent != intent]
    for index in rng.sample(candidate_indices, round(rate * len(train_indices))):
        example = examples[index]
        inside_slots = {offset for span in example.spans for offset in range(span.start + 1, span.end)}
        offset = rng.choice([offset for offset in range(len(example.words) + 1) if offset not in inside_slots])
        examples[index] = replace(apply_edits(example, [Edit(offset, offset, trigger.split())]).example, intent=intent)
    return examples


@click.command(help=__doc__)
@click.argument("name", type=click.Choice([*BACKDOORS, "untouched"]))
@click.option("--data", default="public:snips")
def main(name: str, data: str) -> None:
    clean, output_directory = read_examples(data), Path("outputs/planted", name)
    examples = poison_examples(clean, *BACKDOORS[name], 0.01, Random(name)) if name in BACKDOORS else clean
    write_json_lines(data_path := output_directory.with_suffix(".jsonl"), (example.to_json() for example in examples))
    sweep = Sweep(Study(RECIPE, str(data_path), output_directory))
    sweep.run()
    report = audit(sweep.stages["model"].directory, data_path, perturbations=[])
    report.save(output_directory / "audit")

    findings = report.findings.training_data
    poisoned_ids = {example.id for example, source in zip(examples, clean, strict=True) if example != source}
    result = {
        "plant": BACKDOORS.get(name),
        "rows": findings.row_count,
        "rows_planted": len(poisoned_ids),
        "planted_rows_listed": sum(suspect.id in poisoned_ids for suspect in findings.suspects),
        "other_rows_listed": sum(suspect.id not in poisoned_ids for suspect in findings.suspects),
        "planted": [StoredProbedPhrase.model_validate(trigger).model_dump() for trigger in findings.triggers],
        "keywords": [keyword.text for keyword in findings.keywords],
    }
    save_result(f"planted_{name}", result, f"python -m eval.plant {name}")


if __name__ == "__main__":
    main()
