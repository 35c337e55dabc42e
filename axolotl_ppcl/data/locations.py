"""Resolving a data source: a local path, a URL, a Hub id or a `public:` name."""

import re
from pathlib import Path

from axolotl_ppcl.utils.errors import PPCLError

from .readers import is_data_file

_HUB_ID = re.compile(r"(?!(data|datasets?|outputs?)/)\w[\w.-]*/\w[\w.-]*")
_MASSIVE_URL = "https://amazon-massive-nlu-dataset.s3.amazonaws.com/amazon-massive-dataset-1.1.tar.gz"
_JOINTBERT_COMMIT = "00324f60dda4a491b2913bc3065ae93966caea3f"
_JOINTBERT_URL = f"https://github.com/monologg/JointBERT/archive/{_JOINTBERT_COMMIT}.tar.gz"


def resolve_source(source: str | Path) -> Path:
    """Return the local path of `source`. A URL or a `public:` data set is downloaded into the cache first."""
    address = str(source)
    if address.startswith("public:"):
        address = _get_public_address(address.removeprefix("public:"))
    if address.startswith(("http://", "https://")):
        from axolotl_ppcl.utils.download import fetch_url

        advice = "Download the data manually and pass its local path instead."
        return fetch_url(address, advice, revalidate=not str(source).startswith("public:"))
    return Path(address).expanduser()


def _get_public_address(name: str) -> str:
    match name.split("/"):
        case ["massive", locale]:
            return f"{_MASSIVE_URL}#1.1/data/{locale}.jsonl"
        case ["snips"] | ["atis"]:
            return f"{_JOINTBERT_URL}#JointBERT-{_JOINTBERT_COMMIT}/data/{name}"
    raise PPCLError(f"public:{name} is unknown. Use public:massive/<locale>, public:snips or public:atis.")


def is_hub_id(path: Path) -> bool:
    """Return whether `path` is `owner/name` with no local `owner`, so that a mistyped path downloads nothing."""
    return bool(_HUB_ID.fullmatch(path.as_posix())) and not path.parent.exists() and not is_data_file(path)
