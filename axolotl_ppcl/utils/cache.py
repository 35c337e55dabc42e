"""The directory for downloads and cached model outputs."""

import os
from pathlib import Path

from .errors import PPCLError


def get_cache_directory() -> Path:
    """Return the directory for downloads, paraphrases and filter scores, and create it if necessary."""
    from platformdirs import user_cache_path

    directory = Path(os.environ.get("PPCL_CACHE") or user_cache_path("axolotl-ppcl"))
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PPCLError(
            f"{directory}: cannot create the cache: {error.strerror}. Set PPCL_CACHE to a writable directory."
        ) from None
    return directory
