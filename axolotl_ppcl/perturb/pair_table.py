"""Reading a table of pairs, whose rows name a source by id or by clean text, and may have an n-best list in a cell."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from rapidfuzz.distance.Indel import normalized_similarity

from axolotl_ppcl.data.example_builder import read_untagged_words
from axolotl_ppcl.data.fields import Fields, Row, get_optional_string, get_string_list
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.readers.delimited import MissingHeaderError
from axolotl_ppcl.data.sources import read_normalized_rows
from axolotl_ppcl.data.words import Words, split_at_spaces
from axolotl_ppcl.utils.errors import PPCLError

_HYPOTHESIS_COLUMNS = ("hypothesis", "hypotheses", "nbest")
_BRACKETED = re.compile(r"\[.*\]|\(.*\)", re.DOTALL)
_NESTED_LIST = re.compile(r"""[\[(]\s*[\[({]\s*['"]""")
# A column whose cells are on average less similar to `text` holds something else, such as a ticket's reference.
_MIN_CLEAN_SIMILARITY = 0.2
_SAMPLED_ROW_COUNT = 200


def read_pair_rows(path: str, reader_options: ReaderOptions, row_limit: int | None = None) -> list[Row]:
    """Read a table of pairs. If it has no text column, a hypothesis column is used as `text`."""
    try:
        return _read_rows(path, reader_options, row_limit)
    except PPCLError as error:
        for column in _HYPOTHESIS_COLUMNS:
            with suppress(PPCLError):
                columns = {"text": column, **reader_options.columns}
                return _read_rows(path, reader_options.model_copy(update={"columns": columns}), row_limit)
        if isinstance(error, MissingHeaderError):
            raise PPCLError(
                f"{path}:1: no header names the columns of a pair. "
                "Name them `clean` and `text`, `reference` and `hypothesis`, or `id` and `text`."
            ) from None
        raise


def is_correction_table(path: str, reader_options: ReaderOptions) -> bool:
    """Whether `path` is a regular file with clean and noisy texts."""
    return has_clean_column(_sample_rows(path, reader_options))


def is_pair_table(path: str, reader_options: ReaderOptions) -> bool:
    """Whether `path` is a regular file whose rows are no labelled twins by themselves, but need to be joined."""
    rows = [row for row in _sample_rows(path, reader_options) if not row.error]
    return has_clean_column(rows) or (bool(rows) and not any("intent" in row.fields for row in rows))


def has_clean_column(rows: Sequence[Row]) -> bool:
    return any("clean" in row.fields for row in rows)


def omit_clean_text(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if key != "clean"}


def get_source_id(fields: Fields) -> str | None:
    return get_optional_string(fields, "source_id") or get_optional_string(fields, "id")


def read_clean_words(fields: Fields) -> Words:
    """Return the words of the row's clean text, without slot markup. They are empty if it has none."""
    return read_untagged_words({"text": get_optional_string(fields, "clean")})


def read_noisy_words(fields: Fields) -> Words:
    """Return the words of a row that `expand_nbest` returned. With a clean text, `annotated` describes that text."""
    return read_untagged_words(fields | {"annotated": None} if fields.get("clean") and "text" in fields else fields)


def has_noisy_tags(fields: Fields) -> bool:
    """Whether the row has `tags` for its noisy words. Otherwise any `tags` describe its clean text."""
    return bool(fields.get("tags") and (fields.get("words") or not fields.get("clean")))


def expand_nbest(row: Row) -> list[Row]:
    """Return one row per hypothesis, with its rank appended to the fields that determine the twin's id."""
    if (hypotheses := _parse_hypotheses(row.fields)) is None:
        return [row]
    if len(hypotheses) > 1 and (has_noisy_tags(row.fields) or row.fields.get("words")):
        raise PPCLError("`tags` and `words` cannot describe a whole n-best list. Give each hypothesis its own row.")
    id_keys = ["position", "id"] if get_optional_string(row.fields, "source_id") else ["position"]
    ids = {key: value for key in id_keys if (value := get_optional_string(row.fields, key))}
    return [
        row._replace(fields=row.fields | {key: f"{value}-{rank}" for key, value in ids.items()} | {"text": text})
        for rank, text in enumerate(hypotheses, 1)
    ]


def check_not_tokenized(rows: Sequence[tuple[Row, Words]]) -> None:
    """Raise if most n-best lists among the `(row, clean words)` entries are lists of tokens."""
    nbest_lists = [(row, hypotheses, words) for row, words in rows if (hypotheses := _parse_hypotheses(row.fields))]
    if any(len(split_at_spaces(text)) > 1 for _, hypotheses, _ in nbest_lists for text in hypotheses):
        return
    tokenized_rows = [row for row, hypotheses, words in nbest_lists if len(hypotheses) > 1 and len(words) > 1]
    if 2 * len(tokenized_rows) > len(nbest_lists):
        raise PPCLError(
            f'{tokenized_rows[0].origin}: "text" holds lists of single words, but is read as an n-best list. '
            "Put a tokenized utterance under `words`."
        )


def _parse_hypotheses(fields: Fields) -> list[str] | None:
    """Return the n-best list in `text` (a list, or a serialized list or tuple), or None if it is plain text."""
    value = fields.get("text")
    if isinstance(value, str) and _BRACKETED.fullmatch(cell := value.strip()) and not _NESTED_LIST.match(cell):
        list_literal = f"[{cell[1:-1]}]"
        # `get_string_list` splits a cell at whitespace if it is not a serialized list.
        items = get_string_list({"text": list_literal}, "text") or [""]
        return None if items == list_literal.split() else items
    if type(value) is list and all(isinstance(item, str) for item in value):
        return value or [""]
    if type(value) is list or (isinstance(value, str) and _NESTED_LIST.match(value.strip())):
        raise PPCLError(f'"text" is {value!r:.80}. Write an n-best list as a list of strings, without scores.')
    return None


def _sample_rows(path: str, reader_options: ReaderOptions) -> list[Row]:
    with suppress(PPCLError, OSError, RuntimeError):
        # A FIFO can be read only once.
        if Path(path).expanduser().is_file():
            return read_pair_rows(path, reader_options, _SAMPLED_ROW_COUNT)
    return []


def _read_rows(path: str, reader_options: ReaderOptions, row_limit: int | None) -> list[Row]:
    rows = read_normalized_rows(path, reader_options, row_limit=row_limit)
    if rows and all(row.error for row in rows):
        raise PPCLError(f"{rows[0].origin}: {rows[0].error}")
    if _has_unrelated_clean_column(rows):
        return [row._replace(fields=omit_clean_text(row.fields)) for row in rows]
    return rows


def _has_unrelated_clean_column(rows: Sequence[Row]) -> bool:
    """A table with ids or intents is complete without clean texts, so its `reference` may mean something else."""
    similarities = [
        normalized_similarity(str(fields["clean"]).casefold(), _get_first_hypothesis(fields).casefold())
        for _, fields, _ in rows
        if fields.get("clean") and fields.get("text")
    ]
    is_complete = all(row.error or row.fields.keys() & {"id", "source_id", "intent"} for row in rows)
    return is_complete and fmean(similarities or [1]) < _MIN_CLEAN_SIMILARITY


def _get_first_hypothesis(fields: Fields) -> str:
    with suppress(PPCLError):
        if hypotheses := _parse_hypotheses(fields):
            return hypotheses[0]
    return str(fields["text"])
