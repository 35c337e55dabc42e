"""A user-defined kind: `module:function`, where `function(words, rng)` returns a list of words, a string or None."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from inspect import getmodule
from pathlib import Path
from pkgutil import resolve_name
from random import Random
from traceback import extract_tb

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import split_words
from axolotl_ppcl.perturb.projection import project_slots
from axolotl_ppcl.perturb.twin import Candidate, SampleSeed
from axolotl_ppcl.utils.errors import PPCLError

from .context import KindContext

LOG = logging.getLogger(__name__)

type CustomFunction = Callable[[list[str], Random], Sequence[str] | str | None]


class CustomPerturbation:
    """Calls the function at `import_path`. Importing runs user code, so it is deferred until first use."""

    def __init__(self, import_path: str) -> None:
        self.import_path = import_path

    def __call__(self, examples: Sequence[Example], sample_seed: SampleSeed) -> Iterator[Candidate]:
        for example in examples:
            if words := split_words(self._call_function(example, sample_seed)):
                # The function's output is trusted to correspond to its input, however dissimilar the words are.
                twin = project_slots(example, words, min_similarity=0)
                yield twin if twin.example.slots_known or not example.slots_known else "it loses a slot"
            else:
                yield "the function returned nothing"

    def __getstate__(self) -> dict[str, str]:
        # The function may be a lambda or a closure, so it is imported again after unpickling.
        return {"import_path": self.import_path}

    @cached_property
    def function(self) -> CustomFunction:
        return import_function(self.import_path)

    def read_module_source(self) -> str | None:
        """Return the hex-encoded file of the function's module, or None if it has no file."""
        path = getattr(getmodule(self.function), "__file__", None)
        return path and Path(path).read_bytes().hex()

    def _call_function(self, example: Example, sample_seed: SampleSeed) -> str:
        function = self.function
        try:
            output = function(list(example.words), sample_seed.create_rng(example))
            return output if isinstance(output, str) else " ".join(output or ())
        except Exception as error:
            frame = extract_tb(error.__traceback__)[-1]
            error_location = "" if frame.filename == __file__ else f" at {frame.filename}:{frame.lineno}"
            raise PPCLError(
                f"{example.location}: {self.import_path} failed on this row with {error!r}{error_location}. "
                "It must take (words, rng), and return a list of words, a string or None."
            ) from None


def create_perturbation(context: KindContext) -> CustomPerturbation:
    return CustomPerturbation(context.config.kind)


def import_function(import_path: str) -> CustomFunction:
    # `python -m` has the working directory on `sys.path` and `ppcl` does not, but a recipe must work under both.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    _log_import_once(import_path)
    try:
        return resolve_name(import_path)
    except Exception as error:
        raise PPCLError(
            f"{import_path}: cannot import this kind ({type(error).__name__}: {error}). Write module:function, with "
            "the module in the working directory or on PYTHONPATH."
        ) from None


@cache
def _log_import_once(import_path: str) -> None:
    LOG.info(f"Importing the perturbation kind {import_path}, which runs its module's code.")
