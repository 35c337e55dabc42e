"""Downloading a file or an archive into the cache, and revalidating the cached copy."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from tarfile import TarError
from tempfile import TemporaryDirectory
from urllib.parse import urldefrag, urlsplit
from zipfile import BadZipFile

import pooch
import requests
from filelock import FileLock
from pydantic import BaseModel, ValidationError
from tqdm import tqdm

from .atomic import write_text
from .cache import get_cache_directory
from .command_scope import get_command_start_time
from .errors import PPCLError
from .hashing import hash_json

_VALIDATOR_HEADERS = ("ETag", "Last-Modified", "Content-Length")

# At the default level, pooch logs the temporary path of each extraction.
pooch.get_logger().setLevel("WARNING")


class _CacheMetadata(BaseModel):
    validators: dict[str, str] = {}
    sha256: str | None = None
    checked_at: float = 0


class _SessionWithoutNetrc(requests.Session):
    """Does not consult ~/.netrc after a redirect. `trust_env = False` would also ignore proxies and CA bundles."""

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        if self.should_strip_auth(response.url, str(prepared_request.url)):
            prepared_request.headers.pop("Authorization", None)


def fetch_url(address: str, advice: str, revalidate: bool = False) -> Path:
    """Return the path of a cached copy of `address`, and download it if necessary.

    Args:
        address: `URL` for a file, or `URL#member/path` for a member of a zip or tar archive.
        advice: The next step that the error names if the download fails.
        revalidate: Return a cached copy only if the server confirms it. Pass this unless the content is immutable.
    """
    url, member = urldefrag(address)
    file_name = PurePosixPath(urlsplit(url).path).name or "download"
    directory = get_cache_directory() / f"download-{hash_json([url, bool(member)])[:16]}"
    path, metadata_path = directory / (member or file_name), _get_metadata_path(directory)
    with FileLock(f"{directory}.lock"):
        metadata = _CacheMetadata()
        if directory.exists():
            with suppress(OSError, ValidationError):
                metadata = _CacheMetadata.model_validate_json(metadata_path.read_bytes())
        if not directory.exists() or (revalidate and metadata.checked_at < get_command_start_time()):
            try:
                metadata = _update_copy(url, directory / file_name, bool(member), metadata)
            except (OSError, EOFError, ValueError, BadZipFile, TarError) as error:
                cache_note = f" A cached copy, which may be stale, is at {path}." if path.exists() else ""
                # tarfile adds a line for each compression method that it tried.
                cause = str(error).partition(":\n")[0]
                raise PPCLError(f"{url}: the download failed ({cause}). {advice}{cache_note}") from None
            metadata.checked_at = time.time()
            write_text(metadata_path, metadata.model_dump_json())
    if not path.exists():
        raise PPCLError(f"{url}: the archive has no member {member}. Check that path.")
    return path


def _get_metadata_path(directory: Path) -> Path:
    return directory.with_suffix(".json")


def _update_copy(url: str, target_path: Path, is_archive: bool, metadata: _CacheMetadata) -> _CacheMetadata:
    """Replace the cached copy unless `metadata` shows that it is current, and return the copy's metadata."""
    with TemporaryDirectory(dir=get_cache_directory()) as temporary_directory:
        download_path = Path(temporary_directory, "download")
        if (validators := _download_if_modified(url, download_path, metadata.validators)) is None:
            return metadata
        sha256 = pooch.file_hash(str(download_path))
        # An identical copy is not replaced, since other processes may be reading it.
        if sha256 != metadata.sha256:
            _install_download(download_path, target_path, is_archive)
    return _CacheMetadata(validators=validators, sha256=sha256)


def _download_if_modified(url: str, path: Path, cached_validators: dict[str, str]) -> dict[str, str] | None:
    """Download `url` to `path` and return its validators, or return None if they are `cached_validators`."""
    headers = {"Cache-Control": "no-cache", "Accept-Encoding": "identity"}
    # If-Modified-Since would miss a file that was replaced by an older one, so dates are compared below.
    if etag := cached_validators.get("ETag"):
        headers["If-None-Match"] = etag
    with (
        _SessionWithoutNetrc() as session,
        session.get(url, headers=headers, auth=_apply_url_credentials, stream=True, timeout=60) as response,
    ):
        response.raise_for_status()
        validators = _get_validators(response.headers) if response.status_code == HTTPStatus.OK else {}
        if response.status_code == HTTPStatus.NOT_MODIFIED or (validators and validators == cached_validators):
            if not cached_validators:
                raise OSError("status 304 for an unconditional request")
            return None
        size = int(response.headers.get("Content-Length", 0))
        with path.open("wb") as file, tqdm(total=size, unit="B", unit_scale=True, disable=None) as progress:
            for chunk in response.iter_content(1 << 16):
                progress.update(file.write(chunk))
    return validators


def _apply_url_credentials(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Send only the credentials in the URL. A request that has no `auth` would take them from ~/.netrc."""
    request.prepare_auth(None)
    return request


def _get_validators(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the headers that change whenever the content does, or an empty dict if they are unreliable."""
    with suppress(KeyError, TypeError, ValueError):
        # Dates, and the ETags that servers derive from them, miss a second edit within one second.
        age = parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(headers["Last-Modified"])
        if age.total_seconds() < 2:
            return {}
    if "ETag" not in headers and "Last-Modified" not in headers:
        return {}
    return {name: headers[name] for name in _VALIDATOR_HEADERS if name in headers}


def _install_download(download_path: Path, target_path: Path, is_archive: bool) -> None:
    """Replace the directory of `target_path` with one that contains the download, or its extracted members."""
    staging_directory = download_path.with_name("staging")
    staging_directory.mkdir()
    if is_archive:
        extractor_class = pooch.Unzip if target_path.suffix == ".zip" else pooch.Untar
        extractor_class(extract_dir=staging_directory.name)(str(download_path), "download", None)
    else:
        download_path.rename(staging_directory / target_path.name)
    # After an interruption, the old metadata must not describe the new copy.
    _get_metadata_path(target_path.parent).unlink(missing_ok=True)
    if target_path.parent.exists():
        target_path.parent.rename(download_path.with_name("previous"))
    staging_directory.rename(target_path.parent)
