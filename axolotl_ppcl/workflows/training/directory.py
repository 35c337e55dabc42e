"""The output directory of `ppcl train`: its layout, and the checks that protect its content."""

from dataclasses import asdict, replace
from pathlib import Path

from axolotl_ppcl.config.recipe import check_recipe
from axolotl_ppcl.data.fingerprint import fingerprint_examples
from axolotl_ppcl.eval.output_directory import REPORT_FILES, check_output_directory, collect_input_paths
from axolotl_ppcl.inference.manifest import MANIFEST_FILE_NAME
from axolotl_ppcl.train.corpus import split_stratified
from axolotl_ppcl.train.fingerprint import FINGERPRINT_FILE_NAME, HASH_LENGTH, TrainingFingerprint
from axolotl_ppcl.utils.atomic import write_text
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.hashing import hash_json

from .plan import MODEL_DIRECTORY_NAME, TrainingPlan
from .recipe import render_recipe


class OutputDirectory:
    """The paths that `plan` writes.

    The model's `training.json` marks the end of training. Another in the root marks the end of the calibration and
    the report, and also covers the rows that only they read.
    """

    def __init__(self, plan: TrainingPlan) -> None:
        self._plan, self.root = plan, plan.output_directory
        self.model, self.report = self.root / MODEL_DIRECTORY_NAME, self.root / "report"
        self.recipe, self.log = self.root / "recipe.yml", self.root / "train.log"
        # Readers skip a hidden directory, so the folds' rows are never read as part of the user's data.
        self.fold = self.root / ".fold"

        corpus = split_stratified(plan.train, plan.held_out.val_set_size, plan.recipe["seed"])
        self._model_fingerprint = TrainingFingerprint.from_config(
            plan.recipe, check_recipe(plan.recipe), corpus, world_size=1
        )
        evaluation_inputs = {
            "held-out rows": fingerprint_examples(plan.held_out.examples),
            "test rows": fingerprint_examples(plan.test),
            "out_of_scope": plan.out_of_scope,
            # The model stores its regexes and synonyms, although they do not affect its weights.
            "slot value lists": asdict(plan.slot_lexicon),
        }
        evaluation_hashes = {key: hash_json(value)[:HASH_LENGTH] for key, value in evaluation_inputs.items()}
        self._fingerprint = TrainingFingerprint(self._model_fingerprint.hashes | evaluation_hashes)

    def check_inputs(self) -> None:
        """Raise `PPCLError` if writing here would change the data, or how it is read. Create nothing."""
        plan, root = self._plan, self.root.resolve()
        data_files = collect_input_paths([plan.train, plan.held_out.examples, plan.test])
        data_path = Path(plan.recipe["datasets"][0]["path"])
        if root.is_relative_to(data_path) and any(path.is_relative_to(root) for path in data_files):
            raise PPCLError(f"{self.root}: this directory has the data. Choose another --out, such as a subdirectory.")
        data_files += collect_input_paths([plan.corrections_path])
        check_output_directory(self.root, [self.recipe.name, self.log.name, FINGERPRINT_FILE_NAME], data_files)
        check_output_directory(self.model, [MANIFEST_FILE_NAME], data_files)
        check_output_directory(self.report, REPORT_FILES, data_files)

    def check_overwrite(self) -> None:
        """Raise `PPCLError` if this directory has a finished model from other inputs, or another command's files."""
        for fingerprint, directory in ((self._fingerprint, self.root), (self._model_fingerprint, self.model)):
            try:
                fingerprint.check_overwrite(directory)
            except PPCLError as error:
                raise PPCLError(str(error).replace("`output_dir`", "--out")) from None
        if (self.root / MANIFEST_FILE_NAME).exists():
            raise PPCLError(f"{self.root}: this is the `output_dir` of another training run. Choose another --out.")
        is_user_recipe = self.recipe.exists() and not self.log.exists()
        if is_user_recipe and self.recipe.read_bytes() != render_recipe(self._plan.recipe).encode():
            raise PPCLError(f"{self.recipe}: `ppcl train` would overwrite it. Move it, or choose another --out.")

    def has_finished_model(self) -> bool:
        return _is_marked_finished(self.model)

    def is_finished(self) -> bool:
        has_report = all((self.report / name).is_file() for name in REPORT_FILES)
        return _is_marked_finished(self.root) and self.has_finished_model() and has_report

    def mark_started(self) -> None:
        """Write the recipe and the log first: readers recognize an output directory by those two files."""
        self.log.touch()
        write_text(self.recipe, render_recipe(self._plan.recipe))
        self._fingerprint.save(self.root)

    def mark_finished(self) -> None:
        replace(self._fingerprint, finished=True).save(self.root)


def _is_marked_finished(directory: Path) -> bool:
    fingerprint = TrainingFingerprint.load(directory)
    return fingerprint is not None and fingerprint.finished
