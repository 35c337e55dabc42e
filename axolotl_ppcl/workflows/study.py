"""`ppcl run`: train a PPCL model and a baseline from one recipe, and compare them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from axolotl_ppcl.config.recipe import get_format_class
from axolotl_ppcl.data import Example
from axolotl_ppcl.eval.output_directory import collect_input_paths
from axolotl_ppcl.eval.report import Report
from axolotl_ppcl.perturb import PerturbationConfig, TwinGenerator
from axolotl_ppcl.perturb.pair_table import has_clean_column, read_pair_rows
from axolotl_ppcl.prompt_strategies.trust import trust_strategy
from axolotl_ppcl.train.corpus import SamplingConfig, read_lexicon
from axolotl_ppcl.train.twins import RunTwins, TwinSpec
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.utils.locks import lock_output_directory

from .noise import choose_untrained_perturbations
from .recipe import StudyConfig, build_stage1_recipe, build_supervised_recipe, read_study_config
from .splits import DataSplits, select_splits
from .stage import Stage

LOG = logging.getLogger(__name__)


class StudyStages(NamedTuple):
    # The optional supervised stage that initializes the other two.
    stage1: Stage | None
    ppcl: Stage
    baseline: Stage


def plan_stages(config: StudyConfig, splits: DataSplits) -> StudyStages:
    recipe, directory = config.recipe | splits.recipe_overrides, config.output_directory
    corpus, stage1 = [splits.train, splits.validation], None
    if config.run_config.stage1 is not None:
        stage1 = Stage(directory / "stage1", build_stage1_recipe(recipe, config.run_config.stage1), corpus)
    return StudyStages(
        stage1,
        Stage(directory / "ppcl", recipe, corpus, stage1),
        Stage(directory / "baseline", build_supervised_recipe(recipe), corpus, stage1),
    )


class Study:
    """A comparison of a PPCL model with a baseline. The constructor validates all input before any training.

    Args:
        recipe_path: An Axolotl recipe with a `ppcl:` block and, optionally, a `ppcl_run:` block.
        data: Replaces the path of the first data set, in every entry that has that path.
        output_directory: Replaces the recipe's `output_dir`.
    """

    def __init__(self, recipe_path: Path, data: str | None = None, output_directory: Path | None = None) -> None:
        config = read_study_config(recipe_path, data, output_directory)
        self.recipe_path, self.ppcl_config, self.run_config = recipe_path, config.ppcl_config, config.run_config
        self.directory, self.report_directory = config.output_directory, config.output_directory / "report"

        splits = select_splits(config.recipe, config.test_dataset)
        self.train, self.validation, self.test = splits.train, splits.validation, splits.test
        self.test_source, self.tests_on_validation = splits.test_source, splits.tests_on_validation

        override = self.run_config.perturbations
        trained = self.ppcl_config.perturbations
        self.test_perturbations = list(filter(_applies_to_test_rows, trained)) if override is None else override
        # These constructors raise if WordNet, a file of pairs or a custom function is missing.
        TwinGenerator(self.train, self.ppcl_config.perturbations, held_out=self.validation)
        TwinGenerator(self.test, self.test_perturbations)

        self.stage1, self.ppcl, self.baseline = plan_stages(config, splits)

    def run(self, launcher_options: Sequence[str] = ()) -> Report:
        """Train each unfinished stage, then evaluate both models and save the report in `report_directory`."""
        with self.lock_directory():
            if self.tests_on_validation:
                LOG.info(f"The data has no test split, so the report is on {len(self.test):,} validation rows.")
            self._run_stages(launcher_options)
            report = self.evaluate(self.ppcl, self.test, self.baseline.directory, self._choose_extra_perturbations())
            report.provenance["data"]["source"] = self.test_source
            report.save(self.report_directory)
            # Rewritten on every run, so that the file always matches the report.
            test_path = self.report_directory / "test.jsonl"
            if test_path.resolve() not in collect_input_paths([self.train, self.validation, self.test]):
                write_json_lines(test_path, (example.to_json() for example in self.test))
            return report

    @contextmanager
    def lock_directory(self) -> Iterator[None]:
        lock = lock_output_directory(self.directory)
        try:
            yield
        finally:
            lock.release()

    def evaluate(
        self,
        stage: Stage,
        examples: Sequence[Example],
        baseline: Path | None = None,
        extra_perturbations: Sequence[PerturbationConfig] = (),
    ) -> Report:
        """Evaluate a finished stage on `examples`, under `test_perturbations` and `extra_perturbations`."""
        from axolotl_ppcl.eval.evaluation import evaluate

        with trust_strategy(get_format_class(stage.recipe)):
            return evaluate(
                stage.directory,
                examples,
                perturbations=[*self.test_perturbations, *extra_perturbations],
                baseline=baseline,
                seed=self.run_config.seed,
                trust_remote_code=bool(stage.recipe.get("trust_remote_code")),
            )

    def generate_first_epoch_twins(self) -> RunTwins:
        """Generate the twins that the first epoch of the PPCL stage samples with a world size of 1."""
        sampling = SamplingConfig.from_recipe(self.ppcl.recipe)
        indices = sampling.compute_sampled_indices(len(self.train), self.ppcl_config.twins_per_row)
        spec = TwinSpec(
            self.ppcl_config,
            self.train,
            self.validation,
            sampling.seed,
            sampled_indices=indices,
            slot_lexicon=read_lexicon(self.ppcl.recipe),
        )
        return spec.generate_twins()

    def _choose_extra_perturbations(self) -> list[PerturbationConfig]:
        """Unless `ppcl_run.perturbations` lists the kinds, the report also has one that was not trained on."""
        if self.run_config.perturbations is not None:
            return []
        return choose_untrained_perturbations([config.kind for config in self.ppcl_config.perturbations], self.test)

    def _run_stages(self, launcher_options: Sequence[str]) -> None:
        if not all(stage.is_finished() for stage in (self.stage1, self.ppcl) if stage):
            # This fills the inference cache that training reads, and reports a kind without twins before stage 1.
            LOG.info("\n".join(self.generate_first_epoch_twins().statistics))
        if self.stage1:
            self.stage1.run(launcher_options)
        self.ppcl.run(launcher_options)
        # Early stopping or `twins_per_row > 1` would otherwise give the baseline a different number of steps.
        overrides = {"max_steps": self.ppcl.read_step_count(), "early_stopping_patience": None}
        replace(self.baseline, recipe=self.baseline.recipe | overrides).run(launcher_options)


def _applies_to_test_rows(config: PerturbationConfig) -> bool:
    """A `noisy_channel` whose log has only ids takes its clean texts from the training rows."""
    has_log = any(step.kind == "noisy_channel" for step in config.steps)
    return not has_log or has_clean_column(read_pair_rows(str(config.path), config.reader_options))
