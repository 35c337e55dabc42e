"""A SQLite cache of model outputs, written after each batch.

An entry is keyed by the model's fingerprint, its settings and the input text, so editing the data cannot make it stale.
"""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from axolotl_ppcl.utils.cache import get_cache_directory
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.hashing import fingerprint_directory, hash_json

type CacheKey = tuple[str, str]
# Yields the outputs one batch at a time, so an interrupted run loses at most one batch.
type BatchInference[Value] = Callable[[Sequence[CacheKey]], Iterable[Mapping[CacheKey, Value]]]

# Entries of earlier revisions may come from a local checkpoint whose missing tensors were randomly initialized.
_LOCAL_MODEL_REVISION = 2


class InferenceCache[Value: (float, str)]:
    """Maps keys to a model's outputs, and loads the model on the first cache miss.

    Args:
        task: The prefix of the cache file's name, and of the `<task>_model` option in error messages.
        load_model: A picklable function, called as `load_model(model_name, *settings)`.
        model_name: A Hub id or a local directory.
        *settings: Every other value that the outputs depend on.
    """

    def __init__(
        self, task: str, load_model: Callable[..., BatchInference[Value]], model_name: str, *settings: object
    ) -> None:
        self.task = task
        self.load_model: Callable[..., BatchInference[Value]] = load_model
        self.model_name = model_name
        self.settings = settings

    def __call__(self, keys: Sequence[CacheKey]) -> list[Value]:
        if not keys:
            return []
        try:
            # One process computes under the lock; the others then read its results.
            with FileLock(f"{self._path}.lock"), closing(sqlite3.connect(self._path)) as connection:
                outputs = self._load_or_compute_outputs(connection, set(keys))
        except (sqlite3.Error, OSError) as error:
            raise PPCLError(f"{self._path}: {error}. Free some disk space, or delete this cache file.") from None
        return [outputs[key] for key in keys]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_model"}

    @cached_property
    def _model(self) -> BatchInference[Value]:
        return self.load_model(self.model_name, *self.settings)

    @cached_property
    def _path(self) -> Path:
        digest = hash_json([self._fingerprint_model(), self.settings])
        return get_cache_directory() / f"{self.task}-{digest[:16]}.sqlite"

    def _load_or_compute_outputs(self, connection: sqlite3.Connection, keys: set[CacheKey]) -> dict[CacheKey, Value]:
        connection.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, value) WITHOUT ROWID")
        query = "SELECT value FROM answers WHERE key = ?"
        outputs = {key: value for key in keys for (value,) in connection.execute(query, [hash_json(key)])}
        if missing_keys := sorted(keys - outputs.keys()):
            batches = self._model(missing_keys)
            with tqdm(total=len(missing_keys), desc=self.task, disable=None, leave=False) as progress:
                for batch in batches:
                    entries = [(hash_json(key), value) for key, value in batch.items()]
                    with connection:
                        connection.executemany("INSERT INTO answers VALUES (?, ?)", entries)
                    outputs.update(batch)
                    progress.update(len(batch))
        return outputs

    def _fingerprint_model(self) -> object:
        """Return a JSON value that changes whenever the model's weights do."""
        if Path(self.model_name).is_dir():
            return [_LOCAL_MODEL_REVISION, fingerprint_directory(Path(self.model_name))]

        from huggingface_hub import hf_hub_download

        try:
            commit_hash = Path(hf_hub_download(self.model_name, "config.json")).parent.name
        except (OSError, ValueError):
            raise PPCLError(
                f"{self.model_name}: cannot find this model. Check the network, or set `{self.task}_model` to "
                "another Hub id or a directory."
            ) from None
        return [self.model_name, commit_hash]
