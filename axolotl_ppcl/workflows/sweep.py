"""`ppcl sweep`: train one model for each trial, and rank the trials on dev examples.

Axolotl's sweep cannot set keys inside `ppcl:`, shuffles its output directories on each run, and ranks nothing.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any
from urllib.parse import quote

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.config.recipe import DATASET_SECTIONS, check_recipe
from axolotl_ppcl.config.run import RunConfig
from axolotl_ppcl.data import Example
from axolotl_ppcl.data.fingerprint import fingerprint_examples
from axolotl_ppcl.data.training_hashes import hash_utterance, hash_utterances
from axolotl_ppcl.perturb import TwinGenerator
from axolotl_ppcl.perturb.corrections import hash_corrected_utterances
from axolotl_ppcl.perturb.kinds import collect_fingerprint_inputs
from axolotl_ppcl.train.axolotl_schema import is_axolotl_key
from axolotl_ppcl.train.corpus import read_corpus, select_unseen_examples
from axolotl_ppcl.utils.errors import PPCLError, add_error_location
from axolotl_ppcl.utils.hashing import fingerprint_directory, hash_json
from axolotl_ppcl.utils.parsing import load_json
from axolotl_ppcl.utils.text_files import read_text
from axolotl_ppcl.utils.version import __version__

from .recipe import UNSUPPORTED_KEYS, build_supervised_recipe
from .splits import has_shared_origin, read_optional_split
from .stage import Stage
from .study import Study
from .sweep_results import SweepResults, TrialResult

LOG = logging.getLogger(__name__)

_DEFAULT_GRID = {"lambda_js": [0, 1, 3, 6]}
# Keys that no trial can override, and those that no trial can override if there is a stage 1.
_SHARED_KEYS = (*DATASET_SECTIONS, "val_set_size", "output_dir", "ppcl", "ppcl_run", *UNSUPPORTED_KEYS)
_STAGE1_KEYS = ("base_model", "adapter", "type", "label_tokens")

# A trial's values for Axolotl keys, for keys of `ppcl:`, and for the data sets' `type`.
type Overrides = dict[str, Any]


class Sweep:
    """The trials of a study's `ppcl_run:` block. The constructor validates every trial before any training."""

    def __init__(self, study: Study) -> None:
        self.study, self.directory = study, study.directory / "sweep"
        self.results_path = self.directory / "sweep.json"
        self._trials = _expand_trials(study.run_config)
        self.stages: dict[str, Stage] = {}
        for name, overrides in self._trials.items():
            with add_error_location(f"{study.recipe_path}: trial {name}"):
                self.stages[name] = self._plan_stage(name, overrides)
        self.dev_examples = self._drop_unevenly_corrected_examples(_select_dev_examples(study))

    def run(self, launcher_options: Sequence[str] = ()) -> SweepResults:
        """Train and evaluate each trial, updating `results_path` after each one."""
        study, results = self.study, SweepResults(trials=[])
        with study.lock_directory():
            if study.tests_on_validation:
                LOG.info(
                    "The data has no test split. `ppcl run` evaluates on these same validation rows, "
                    "so it will overestimate the best trial's scores."
                )
            if study.stage1:
                study.stage1.run(launcher_options)
            for name, stage in self.stages.items():
                stage.run(launcher_options)
                trial = TrialResult.from_report(name, self._trials[name], self._load_or_create_report(stage))
                results = results.add_trial(trial)
                results.save(self.results_path)
        return results

    def _drop_unevenly_corrected_examples(self, examples: list[Example]) -> list[Example]:
        """A row in a trial's log gets no twins in that trial, but all trials must be ranked on the same twins."""
        study = self.study
        test_hashes = hash_corrected_utterances(study.test_perturbations, examples)
        trial_hashes = [
            test_hashes
            | hash_corrected_utterances(check_recipe(stage.recipe).perturbations, study.train + study.validation)
            for stage in self.stages.values()
        ]
        uneven_hashes = frozenset.union(*trial_hashes) - frozenset.intersection(*trial_hashes)
        kept_examples = [example for example in examples if hash_utterance(example.text) not in uneven_hashes]
        if not kept_examples:
            raise PPCLError(
                f"{study.recipe_path}: every dev row is in the noisy_channel log of some trial. "
                "Remove the dev rows from the logs."
            )
        if dropped_count := len(examples) - len(kept_examples):
            LOG.info(f"Leaving out {dropped_count:,} dev rows, whose corrections only some trials learn from.")
        return kept_examples

    def _load_or_create_report(self, stage: Stage) -> dict[str, Any]:
        """Return the content of the trial's `report.json`, which is reused if its `basis` hash is current."""
        report_path, basis = stage.directory / "report/report.json", self._hash_report_inputs(stage)
        with suppress(PPCLError, ValueError):
            if (stored_report := load_json(read_text(report_path))).get("basis") == basis:
                return stored_report
        report = self.study.evaluate(stage, self.dev_examples)
        report.provenance["basis"] = basis
        report.save(report_path.parent)
        return report.to_json()

    def _hash_report_inputs(self, stage: Stage) -> str:
        perturbations = self.study.test_perturbations
        twin_inputs = [
            self.study.run_config.seed,
            [config.model_dump() for config in perturbations],
            collect_fingerprint_inputs(perturbations),
        ]
        return hash_json(
            [__version__, fingerprint_directory(stage.directory), fingerprint_examples(self.dev_examples), twin_inputs]
        )

    def _plan_stage(self, name: str, overrides: Overrides) -> Stage:
        template = self.study.ppcl
        for key in overrides:
            self._check_override_key(key)
        recipe = _apply_overrides(template.recipe, overrides)
        # This constructor raises if WordNet, a file of pairs or a custom function is missing.
        TwinGenerator(self.study.train, check_recipe(recipe).perturbations)
        # `group_dro.by` may name a column that the study has not read.
        corpus = read_corpus(recipe) if "group_dro" in overrides else template.corpus
        return replace(template, directory=self.directory / quote(name, safe="=,+ "), recipe=recipe, corpus=corpus)

    def _check_override_key(self, key: str) -> None:
        recipe = self.study.ppcl.recipe
        # With `val_set_size`, the seed also determines the validation split.
        if key in _SHARED_KEYS or (key == "seed" and recipe.get("val_set_size")):
            raise PPCLError(f"all trials share `{key}`. Set it at the top level, or override a key inside `ppcl:`.")
        if self.study.stage1 and key in _STAGE1_KEYS:
            raise PPCLError(f"`{key}` must equal its value in stage 1. Remove the override, or `ppcl_run.stage1`.")
        if key not in {*recipe, *PPCLConfig.model_fields, "type"} and not is_axolotl_key(key):
            raise PPCLError(f"neither PPCL nor Axolotl has a key `{key}`. Check its spelling.")


def _expand_trials(run_config: RunConfig) -> dict[str, Overrides]:
    """Return the overrides by trial name: each point of the `sweep` grid, then the named `trials`."""
    grid = run_config.sweep or ({} if run_config.trials else _DEFAULT_GRID)
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())] if grid else []
    return {",".join(f"{key}={value}" for key, value in point.items()): point for point in points} | run_config.trials


def _apply_overrides(recipe: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    ppcl_overrides = {key: value for key, value in overrides.items() if key in PPCLConfig.model_fields}
    recipe = recipe | {key: value for key, value in overrides.items() if key not in ppcl_overrides and key != "type"}
    recipe["ppcl"] = (recipe.get("ppcl") or {}) | ppcl_overrides
    if recipe["ppcl"].get("perturbations") == []:
        recipe = build_supervised_recipe(recipe)
    if "type" in overrides:
        for section in DATASET_SECTIONS:
            recipe[section] = [dataset | {"type": overrides["type"]} for dataset in recipe.get(section) or ()] or None
    return recipe


def _select_dev_examples(study: Study) -> list[Example]:
    """Return the validation examples, or else the `dev` split, without the utterances that occur in training."""
    candidates = study.validation or read_optional_split(study.ppcl.recipe["datasets"][0], "dev")
    unseen = select_unseen_examples(candidates, hash_utterances(study.train))
    test = [] if study.tests_on_validation else study.test
    is_test_subset = hash_utterances(candidates) <= hash_utterances(test)
    if not unseen or is_test_subset or has_shared_origin(candidates, study.train + test):
        raise PPCLError(
            f"{study.recipe_path}: there are no dev rows distinct from the training and test rows. "
            "Set `val_set_size` or `test_datasets`."
        )
    return unseen
