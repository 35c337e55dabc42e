"""Loading Hugging Face models, with missing or invalid files reported as `PPCLError`."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axolotl_ppcl.utils.errors import PPCLError

if TYPE_CHECKING:
    from transformers import PreTrainedModel


@contextmanager
def wrap_model_loading(model_name: object) -> Iterator[None]:
    """Silence transformers' warnings and progress bars, and convert loading errors to `PPCLError`."""
    from huggingface_hub.utils import httpx
    from safetensors import SafetensorError
    from transformers.utils import logging

    verbosity, had_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise PPCLError(f"{model_name}: cannot load this model ({cause}). Check its Hub id or directory.") from None
    except httpx.HTTPError as error:
        raise PPCLError(
            f"{model_name}: the Hub is unavailable ({error!r}). Try again when it can be reached."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()


def load_pretrained(
    model_class: Any, model_name: str | Path, allow_missing: Sequence[str] = (), **options: Any
) -> "PreTrainedModel":
    """Call `model_class.from_pretrained`, but raise `PPCLError` where it would initialize a tensor randomly.

    `allow_missing` holds the name prefixes of tensors that the caller never uses, such as `pooler.`.
    """
    with wrap_model_loading(model_name):
        model, loading_info = model_class.from_pretrained(
            str(model_name), output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
    missing_keys = [key for key in loading_info["missing_keys"] if not key.startswith(tuple(allow_missing))]
    check_checkpoint_keys(model_name, missing_keys, "are missing")
    mismatched_keys = [key for key, *_ in loading_info["mismatched_keys"]]
    check_checkpoint_keys(model_name, mismatched_keys, "do not have the shape that config.json sets")
    return model


def check_checkpoint_keys(model_name: object, invalid_keys: Collection[str], problem: str) -> None:
    """If there are `invalid_keys`, raise `PPCLError`. `problem` is a plural predicate, such as "are missing"."""
    if invalid_keys:
        raise PPCLError(
            f"{model_name}: {len(invalid_keys)} of the checkpoint's tensors {problem}, such as {min(invalid_keys)}. "
            "Restore the model's files, or download or train it again."
        )
