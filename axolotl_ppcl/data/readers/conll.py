"""CoNLL: a word and its tag on each line, and `# intent = ...` beside each sentence."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from axolotl_ppcl.data.fields import Fields, Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.spans import OUTSIDE
from axolotl_ppcl.data.tags import is_bio_tag
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.text_files import read_text

_KEYED_COMMENT = re.compile(r"#\s*([^\W\d][\w-]*)\s*[=:](.*)")
# `text` and `slots` comments only repeat the lines below them.
_REDUNDANT_COMMENT_KEYS = {"text", "slots"}
_INTENT_COMMENT = re.compile(r"^[^\S\n]*#[^\S\n]*intent[^\S\n]*[=:]", re.IGNORECASE | re.MULTILINE)
# In CoNLL-U, `2-3` numbers a multiword token and `2.1` an empty node.
_TOKEN_NUMBER = re.compile(r"[0-9]{1,9}(?:[-.][0-9]+)?")


def read_conll(path: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    text = read_text(path, reader_options.encoding)
    has_intent_comments = bool(_INTENT_COMMENT.search(text))
    lines = enumerate(map(str.rstrip, text.split("\n")), 1)
    for has_text, block in groupby(lines, key=lambda numbered_line: bool(numbered_line[1])):
        if has_text:
            line_numbers, texts = zip(*block, strict=True)
            try:
                if fields := _parse_sentence(texts, has_intent_comments):
                    yield Row(f"{path}:{line_numbers[0]}", fields)
            except PPCLError as error:
                yield Row(f"{path}:{line_numbers[0]}", {}, str(error))


def _parse_sentence(lines: tuple[str, ...], has_intent_comments: bool) -> Fields | None:
    comments, table, indented_rows = dict[str, str](), list[list[str]](), list[list[str]]()
    for raw_line in lines:
        line = raw_line.lstrip()
        cells = [cell.strip() for cell in line.split("\t")] if "\t" in line else line.split()
        if comment := _KEYED_COMMENT.fullmatch(line):
            if comment[1].lower() in comments:
                raise PPCLError(f"this sentence has `# {comment[1]}` twice. Put a blank line between sentences.")
            comments[comment[1].lower()] = comment[2].strip()
        # A word may start with # too.
        elif cells[0] != "-DOCSTART-" and (not line.startswith("#") or table or "\t" in line or is_bio_tag(cells[-1])):
            table.append(cells)
            if line != raw_line:
                indented_rows.append(cells)
    if not table:
        if "intent" in comments:
            raise PPCLError("no words follow this intent. Remove the blank line below it, or the comment.")
        return None
    column_count = max(2, *map(len, table))
    # A token that is only white space leaves its line indented and one column short.
    for cells in indented_rows:
        if len(cells) == column_count - 1 and is_bio_tag(cells[-1]):
            cells.insert(0, "")
    # MixATIS and MixSNIPS put the intent alone on the last line.
    if not has_intent_comments and len(table) > 1 and len(table[-1]) == 1:
        comments["intent"] = table.pop()[0]
    if short_row := next((cells for cells in table if len(cells) < column_count), None):
        raise PPCLError(f"the line {' '.join(short_row)!r:.80} lacks a column. Write a word and, last, its tag.")
    word_index = _find_word_column(table)
    table = [cells for cells in table if cells[word_index] or not (cells[-1] == OUTSIDE or cells[-1].startswith("I-"))]
    return {
        **{key: value for key, value in comments.items() if key not in _REDUNDANT_COMMENT_KEYS},
        "words": [cells[word_index] for cells in table],
        "tags": [cells[-1] for cells in table],
    }


def _find_word_column(table: list[list[str]]) -> int:
    """Return 1 if the first column numbers the tokens (from 0, from 1 or across the whole file), and otherwise 0."""
    numbers = [cells[0] for cells in table]
    if len(table[0]) < 3 or not all(map(_TOKEN_NUMBER.fullmatch, numbers)):
        return 0
    has_ranges = not all(map(str.isdecimal, numbers))
    if (has_ranges and len(table) > 2) or (len(table[0]) == 10 and any("=" in cells[-1] for cells in table)):
        raise PPCLError(
            "CoNLL-U's multiword tokens, empty nodes and MISC attributes are not supported. "
            "Keep one line for each word, with its tag alone in the last column."
        )
    if has_ranges:
        return 0
    first_number = int(numbers[0])
    return int(
        first_number < 2
        or (len(table) > 1 and list(map(int, numbers)) == list(range(first_number, first_number + len(table))))
    )
