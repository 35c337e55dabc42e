"""Locating a file of a model directory or Hub id, and distinguishing a missing file from a Hub outage."""

from pathlib import Path

from axolotl_ppcl.utils.errors import PPCLError


class HubUnavailableError(PPCLError):
    """The Hub did not respond, and the cache does not record whether the file exists."""


def find_model_file(model: str | Path, file_name: str, revision: str | None = None) -> Path | None:
    """Return the local path of `file_name`, after downloading it if `model` is a Hub id.

    Return None only if the model certainly lacks the file. Raise `HubUnavailableError` if that cannot be determined.
    """
    if Path(model).is_dir():
        return path if (path := Path(model, file_name)).is_file() else None
    from huggingface_hub import _CACHED_NO_EXIST, constants, errors, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import httpx

    try:
        return Path(hf_hub_download(str(model), file_name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError:
        raise PPCLError(f"{model}: this Hub model is gated. Request access, and run `hf auth login`.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise PPCLError(
            f"{model}: this is neither a directory nor a model on the Hub. Check the name; for a private model, "
            "run `hf auth login`."
        ) from None
    except errors.RevisionNotFoundError:
        raise PPCLError(f"{model}: the Hub has no revision {revision!r} of it. Check `revision_of_model`.") from None
    except (errors.LocalEntryNotFoundError, httpx.HTTPError) as error:
        # A mirror may return 404 without the Hub's X-Error-Code header.
        is_not_found = (
            isinstance(error.__cause__, errors.HfHubHTTPError) and error.__cause__.response.status_code == 404
        )
        if is_not_found or try_to_load_from_cache(str(model), file_name, revision=revision) is _CACHED_NO_EXIST:
            return None
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise HubUnavailableError(
            f"{model}: this is not a directory, its {file_name} is not cached, and the Hub at {constants.ENDPOINT} is "
            f"unavailable ({cause}). Check the path, or try again when the Hub can be reached."
        ) from None


def find_cached_commit(model: str, revision: str | None) -> str | None:
    """Return the commit hash that the Hub cache has for `revision`, or None for a directory or an uncached model."""
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        path = None if Path(model).is_dir() else try_to_load_from_cache(model, "config.json", revision=revision)
    except errors.HFValidationError:
        return None
    return Path(path).parent.name if isinstance(path, str) else None
