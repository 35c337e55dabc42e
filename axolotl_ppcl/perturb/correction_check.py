"""The report of `ppcl check` on a log of corrections: error rates, the commonest confusions and invalid rows."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from typing import Self

from rapidfuzz.distance import Levenshtein

from axolotl_ppcl.data.check import format_section
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.utils.errors import PPCLError, add_error_location

from .corrections import Correction, parse_corrections
from .edits import lowercase_words
from .join import RowLabelReader
from .pair_table import check_not_tokenized, read_clean_words, read_pair_rows

_MAX_CONFUSION_COUNT = 15
_OPERATION_NAMES = {"replace": "substitutions", "delete": "deletions", "insert": "insertions"}


@dataclass
class CorrectionCheck:
    """Counts over a log, in which letter case is ignored. `str()` formats the report."""

    path: str
    row_count: int = 0
    hypothesis_count: int = 0
    changed_count: int = 0
    clean_word_count: int = 0
    # By the tags of `_OPERATION_NAMES`.
    operation_counts: Counter[str] = field(default_factory=Counter)
    # By the clean and the noisy words of each run of consecutive errors.
    confusion_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    row_errors: list[str] = field(default_factory=list)

    @classmethod
    def from_path(cls, path: str, reader_options: ReaderOptions) -> Self:
        rows, check, valid_rows = read_pair_rows(path, reader_options), cls(path), []
        row_labels = RowLabelReader(rows, id_prefix="")
        for row in rows:
            try:
                corrections = parse_corrections(row)
                with add_error_location(row.origin):
                    row_labels.build_source(row)
            except PPCLError as error:
                check.row_errors.append(str(error))
                continue
            valid_rows.append((row, read_clean_words(row.fields)))
            for correction in corrections:
                check._count_errors(correction)
        check_not_tokenized(valid_rows)
        check.row_count = len(valid_rows)
        return check

    def __str__(self) -> str:
        lines = [
            f"Corrections in {self.path}",
            f"Rows: {self.row_count:,}",
            f"Hypotheses: {self.hypothesis_count:,}, of which {self.changed_count:,} differ from their clean text",
        ]
        if self.clean_word_count:
            error_count = self.operation_counts.total()
            lines.append(
                f"Word error rate: {error_count / self.clean_word_count:.1%} "
                f"({error_count:,} errors in {self.clean_word_count:,} clean words)"
            )
            lines += [
                f"  {name}: {self.operation_counts[tag]:,} ({self.operation_counts[tag] / error_count:.1%} of errors)"
                for tag, name in _OPERATION_NAMES.items()
                if error_count
            ]
        confusions = [
            f"{clean or '(nothing)':.60} -> {noisy or '(nothing)':.60}: {count:,}"
            for (clean, noisy), count in self.confusion_counts.most_common()
        ]
        sections = [
            format_section("Confusions, commonest first", confusions, _MAX_CONFUSION_COUNT),
            format_section("Bad rows", self.row_errors, len(self.row_errors)),
        ]
        return "\n\n".join(["\n".join(lines), *sections])

    def _count_errors(self, correction: Correction) -> None:
        clean, noisy = lowercase_words(correction.clean), lowercase_words(correction.noisy)
        operations = Levenshtein.editops(clean, noisy)
        self.hypothesis_count += 1
        self.changed_count += bool(operations)
        self.clean_word_count += len(clean)
        self.operation_counts.update(operation.tag for operation in operations)
        for is_equal, group in groupby(operations.as_opcodes(), key=lambda opcode: opcode.tag == "equal"):
            if not is_equal:
                run = list(group)
                sides = clean[run[0].src_start : run[-1].src_end], noisy[run[0].dest_start : run[-1].dest_end]
                self.confusion_counts[" ".join(sides[0]), " ".join(sides[1])] += 1
