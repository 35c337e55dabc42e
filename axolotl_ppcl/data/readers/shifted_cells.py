"""Finding the rows of a CSV file in which an unquoted delimiter has shifted the cells to the right."""

from collections.abc import Mapping
from statistics import multimode

# The cells of each row, by its first line's number.
type CellsByLine = Mapping[int, list[str]]


def find_long_rows(rows: CellsByLine, headers: list[str], headers_by_field: Mapping[str, str]) -> set[int]:
    """Return the line numbers with a value past the last column. Trailing empty `headers` are notes columns."""
    named_count = max(index for index, header in enumerate(headers, 1) if header)
    # Spreadsheets write every row with all of its cells, so there a longer row has been shifted, even into a blank.
    is_rectangular = min(multimode(map(len, rows.values())), default=0) == len(headers)
    field_count = max(map(headers.index, headers_by_field.values()), default=0) + 1

    def get_first_extra_index(cell_count: int) -> int:
        if not is_rectangular:
            return named_count
        return len(headers) if cell_count <= len(headers) else max(field_count, len(headers) - 1)

    return {
        line_number
        for line_number, cells in rows.items()
        if any(map(str.strip, cells[get_first_extra_index(len(cells)) :]))
    }


def find_split_utterances(
    text: str, rows: CellsByLine, delimiter: str, headers: list[str], headers_by_field: Mapping[str, str]
) -> set[int]:
    """Return the numbers of lines such as `hello, how are you,greet`, which fit `text,intent,notes` when shifted."""
    padded_delimiter = f"{delimiter} "
    if len(headers) < 3 or delimiter not in ",;" or padded_delimiter not in text or "text" not in headers_by_field:
        return set()
    text_index, lines = headers.index(headers_by_field["text"]), text.split("\n")
    is_intent_first = headers.index(headers_by_field.get("intent", headers_by_field["text"])) < text_index
    next_cells = {
        line_number: cells[text_index + 1].strip() for line_number, cells in rows.items() if len(cells) > text_index + 1
    }
    padded_lines = {
        line_number
        for line_number in next_cells
        if padded_delimiter.join(rows[line_number][text_index : text_index + 2]) in lines[line_number - 1]
    }
    # In some files a space follows every delimiter.
    if len(padded_lines) > max(2, len(rows) / 2):
        return set()
    expected_cells = {"", *(cell for line_number, cell in next_cells.items() if line_number not in padded_lines)}
    return {
        line_number
        for line_number in padded_lines
        if next_cells[line_number] not in expected_cells
        and padded_delimiter.join(rows[line_number]).strip() != lines[line_number - 1].strip()
        and (is_intent_first or any(map(str.strip, rows[line_number][text_index + 2 :])))
    }
