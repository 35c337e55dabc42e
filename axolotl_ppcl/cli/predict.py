"""`ppcl predict`."""

import json
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import batched
from typing import Any, cast

import click

from axolotl_ppcl.data.words import MAX_CHARACTERS

from .base import PPCLCommand
from .console import print_message, print_result
from .option_groups import add_decoding_options

# The maximum number of lines per `predict` call. A large block lets the backend batch utterances of equal length.
_MAX_BLOCK_LINES = 4096
_READ_BYTES = 1 << 20
# `MAX_CHARACTERS` at four bytes each, plus a byte order mark and a carriage return.
_MAX_LINE_BYTES = 4 * (MAX_CHARACTERS + 1)


@click.command("predict", cls=PPCLCommand)
@click.argument("model")
@click.argument("texts", metavar="[TEXT]...", nargs=-1)
@click.option(
    "--threshold", type=click.FloatRange(0, 1), help="Abstain below this in_scope_score.  [default: as saved]"
)
@add_decoding_options
def command(model: str, texts: tuple[str, ...], **options: Any) -> None:
    """Print a JSON prediction for each TEXT, or each line of standard input.

    The prediction for an invalid utterance has an `error` key, and the exit status is then 1.
    """
    from axolotl_ppcl.inference import Predictor
    from axolotl_ppcl.modeling.memory import configure_allocator

    configure_allocator()
    predictor = Predictor(model, **options)
    location_prefix = "TEXT " if texts else "standard input:"
    blocks = [texts] if texts else _read_blocks(cast(BufferedIOBase, sys.stdin.buffer))
    predictions = (prediction for block in blocks for prediction in predictor.predict(block))
    has_errors = False
    for line_number, prediction in enumerate(predictions, 1):
        if "error" in prediction:
            has_errors = True
            prediction |= _build_error_fields(prediction["text"], prediction["error"])
            print_message(f"{location_prefix}{line_number}: {prediction['error']}")
        print_result(json.dumps({"id": str(line_number), **prediction}, ensure_ascii=False))
    if has_errors:
        raise click.exceptions.Exit(1)


def _build_error_fields(text: str, error: str) -> dict[str, str]:
    if len(text) > MAX_CHARACTERS:
        # The line may have been truncated, so its length is unknown.
        error = f"this utterance is too long: the limit is {MAX_CHARACTERS:,} characters. Split it."
    # Strict JSON parsers reject the lone surrogates that represent undecodable bytes.
    return {"text": text[:MAX_CHARACTERS].encode(errors="surrogateescape").decode(errors="replace"), "error": error}


def _read_blocks(stream: BufferedIOBase) -> Iterator[tuple[str, ...]]:
    """Yield decoded lines as they become available, at most `_MAX_BLOCK_LINES` at a time."""
    is_first_line = True
    for lines in _read_available_lines(stream):
        if is_first_line and lines:
            lines[0], is_first_line = lines[0].removeprefix(BOM_UTF8), False
        texts = (line.removesuffix(b"\r").decode(errors="surrogateescape") for line in lines)
        yield from batched(texts, _MAX_BLOCK_LINES)


def _read_available_lines(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    """Yield the complete lines of each read, without blocking for more. Only a line feed ends a line.

    An unterminated line is yielded as soon as it exceeds `_MAX_LINE_BYTES`, and its remainder is discarded.
    """
    partial_line, is_discarding = b"", False
    while chunk := stream.read1(_READ_BYTES):
        if is_discarding:
            _, newline, chunk = chunk.partition(b"\n")
            is_discarding = not newline
        *lines, partial_line = (partial_line + chunk).split(b"\n")
        if len(partial_line) > _MAX_LINE_BYTES:
            lines.append(partial_line)
            partial_line, is_discarding = b"", True
        yield lines
    if partial_line:
        yield [partial_line]
