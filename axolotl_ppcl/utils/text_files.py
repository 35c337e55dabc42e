"""Reading text files, with errors that name the file and line."""

from pathlib import Path

from .errors import PPCLError


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the text of `path` without its byte-order mark.

    Args:
        path: The file to read.
        encoding: The encoding that the user specified. None means UTF-8 in a command without an encoding option,
            so the error does not suggest one.
    """
    advice = "Save the file as UTF-8" + (", or specify its encoding with --encoding or `encoding:`" if encoding else "")
    encoding_message = f"this is not {(encoding or 'utf-8').upper()} text. {advice}."
    try:
        text = path.read_text(encoding=encoding or "utf-8")
    except UnicodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        raise PPCLError(f"{path}:{line_number}: {encoding_message}") from None
    except LookupError:
        raise PPCLError(f"{path}: unknown encoding {encoding!r}. Use a codec name such as cp1252 or utf-16.") from None
    except OSError as error:
        raise PPCLError(f"{path}: {error.strerror}. Check the path.") from None
    # UTF-16 without a byte-order mark can be valid UTF-8, with a NUL beside each ASCII character.
    if "\0" in text[:2]:
        raise PPCLError(f"{path}:1: {encoding_message}")
    return text.removeprefix("\ufeff")
