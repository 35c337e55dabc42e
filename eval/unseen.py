"""Write test twins whose substituted words occur in no training twin of a recipe, for `ppcl eval --pairs`.

    python -m eval.unseen example_configs/massive.yml [--data PATH]

A model can memorize a table of homophones or synonyms. These twins measure the robustness that generalizes beyond it.
"""

from collections.abc import Sequence
from pathlib import Path

import click

from axolotl_ppcl import Example
from axolotl_ppcl.eval.breakdown import find_changed_words
from axolotl_ppcl.perturb import PerturbationConfig, TwinGenerator
from axolotl_ppcl.perturb.filters.semantic import SemanticFilter
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.workflows.study import Study

# Most candidates contain a substitute that training used, so each example needs several.
_CANDIDATES_PER_EXAMPLE = 8


def find_substitutes(source: Example, twin: Example) -> set[str]:
    return {twin.words[index] for index in find_changed_words(twin.words, source.words)}


def collect_training_substitutes(study: Study) -> set[str]:
    if study.ppcl_config.fresh_twins:
        raise click.UsageError("With fresh_twins, each epoch substitutes other words. Use a recipe without that key.")
    pairs = zip(study.train, study.generate_first_epoch_twins().train[0], strict=True)
    return {word for example, twins in pairs for twin in twins for word in find_substitutes(example, twin.example)}


def generate_unseen_twins(
    examples: Sequence[Example], config: PerturbationConfig, seen_substitutes: set[str]
) -> list[Example]:
    """Return at most one twin for each example. The semantic filter is slow, so it runs last, on only those twins."""
    generator = TwinGenerator(examples, [config.model_copy(update={"min_bertscore": 0})])
    candidates = generator.generate_twins(examples, per_row=_CANDIDATES_PER_EXAMPLE)
    twin_by_source = {
        example: twin.example
        for example, twins in zip(examples, candidates, strict=True)
        for twin in twins
        if seen_substitutes.isdisjoint(find_substitutes(example, twin.example))
    }
    word_pairs = [(source.words, twin.words) for source, twin in twin_by_source.items()]
    rejections = SemanticFilter(config).find_rejections(word_pairs)
    return [twin for index, twin in enumerate(twin_by_source.values()) if index not in rejections]


@click.command(help=__doc__)
@click.argument("recipe", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--data")
def main(recipe: Path, data: str | None) -> None:
    study = Study(recipe, data)
    seen_substitutes = collect_training_substitutes(study)
    for config in study.ppcl_config.perturbations:
        if config.kind in ("oronym", "synonym"):
            twins = generate_unseen_twins(study.test, config, seen_substitutes)
            output_path = study.directory / f"unseen_{config.kind}s.jsonl"
            write_json_lines(output_path, (twin.to_json() for twin in twins))
            click.echo(f"Wrote {len(twins):,} twins to {output_path}.", err=True)


if __name__ == "__main__":
    main()
