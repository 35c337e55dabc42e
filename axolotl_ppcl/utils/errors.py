"""The exception for errors that users can correct."""

from collections.abc import Iterator
from contextlib import contextmanager

from .terminal import escape_control_characters


class PPCLError(Exception):
    """Invalid input or configuration. The message names the location, the cause and the next step."""

    def __init__(self, message: str) -> None:
        super().__init__(escape_control_characters(message))


@contextmanager
def add_error_location(location: object) -> Iterator[None]:
    """Prefix `location` to the message of any `PPCLError` that the block raises."""
    try:
        yield
    except PPCLError as error:
        raise PPCLError(f"{location}: {error}") from None
