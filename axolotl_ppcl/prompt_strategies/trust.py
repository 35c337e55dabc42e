"""Which strategy modules a model's `ppcl.json` may name. Importing a module runs its code."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from axolotl_ppcl.utils.errors import PPCLError

from .base import import_format_class
from .model_format import ModelFormat

BUILT_IN_STRATEGIES = frozenset(
    f"{__package__}.{name}"
    for name in (
        "echo",
        "tagger",
        *("simple_tag", "simple_sentinel", "simple_extractive"),
        *("structured_tag", "structured_sentinel", "structured_extractive"),
    )
)

_trusted_strategies = ContextVar("trusted_strategies", default=BUILT_IN_STRATEGIES)


@contextmanager
def trust_strategy(format_class: type[ModelFormat]) -> Iterator[None]:
    """Within this context, load models of `format_class`, which a recipe names, without `trust_remote_code`."""
    token = _trusted_strategies.set(_trusted_strategies.get() | {format_class.__module__})
    try:
        yield
    finally:
        _trusted_strategies.reset(token)


def import_strategy(name: str, trust_remote_code: bool) -> type[ModelFormat]:
    """Import the format class that a manifest names. Raise `PPCLError` if the module `name` is not trusted."""
    if not trust_remote_code and name not in _trusted_strategies.get():
        raise PPCLError(
            f"the strategy {name!r} is not built in, and importing it runs its code. If you trust that module, "
            "pass --trust-remote-code (`trust_remote_code=True` in Python, `trust_remote_code: true` in a recipe)."
        )
    return import_format_class(name)
