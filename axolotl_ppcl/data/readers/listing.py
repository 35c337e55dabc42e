"""Listing a data directory, without hidden files and this package's outputs."""

from collections.abc import Iterator
from pathlib import Path

# A directory with all the files of one entry is a model, checkpoint, stage or sweep.
_OUTPUT_MARKERS = (("ppcl.json",), ("trainer_state.json",), ("recipe.yml", "train.log"), ("sweep.json",))
# In such a directory, only outputs with these suffixes resemble data. Any other table there is the user's.
_OUTPUT_SUFFIXES = (".json", ".txt")
_REPORT_FILES = {"report.json", "failures.jsonl", "training_twins.jsonl", "suspects.jsonl"}


def walk_directory(root: Path) -> Iterator[Path]:
    """Yield each visible file and subdirectory, depth first. A directory symlink out of `root` is followed once."""
    visited_directories = [root.resolve()]

    def walk_children(directory: Path, is_inside_output: bool) -> Iterator[Path]:
        for path in sorted(directory.glob("[!.]*")):
            if not path.is_dir():
                is_ignored = is_ignored_file(path) or (is_inside_output and path.suffix in _OUTPUT_SUFFIXES)
                # A broken symlink is listed, so that reading it fails.
                if not is_ignored and (path.is_file() or not path.exists()):
                    yield path
            elif not is_excluded_directory(path):
                if path.is_symlink():
                    target = path.resolve()
                    if any(
                        target.is_relative_to(other) or other.is_relative_to(target) for other in visited_directories
                    ):
                        continue
                    visited_directories.append(target)
                yield path
                yield from walk_children(path, is_inside_output or _is_output_directory(path))

    return walk_children(root, False)


def is_excluded_directory(directory: Path) -> bool:
    """Return whether `directory` is hidden, or is a virtual environment, whose packages contain data files."""
    return directory.name.startswith(".") or (directory / "pyvenv.cfg").exists()


def _is_output_directory(directory: Path) -> bool:
    return any(all((directory / name).is_file() for name in names) for names in _OUTPUT_MARKERS)


def is_ignored_file(file: Path) -> bool:
    """Return whether `file` is hidden, an Office lock file or part of a report, as opposed to merely beside one."""
    is_report_name = file.name in _REPORT_FILES or (file.parent.name, file.name) == ("report", "test.jsonl")
    return file.name.startswith((".", "~$")) or (is_report_name and file.with_name("report.html").is_file())
