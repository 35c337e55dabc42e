"""Validating option values, and converting them to arguments of the Python API."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from axolotl_ppcl.data.locations import resolve_source
from axolotl_ppcl.data.reader_options import READER_OPTION_NAMES
from axolotl_ppcl.data.readers import check_json_lines_path, check_output_path
from axolotl_ppcl.perturb.config import PerturbationConfig, needs_path
from axolotl_ppcl.utils.parsing import load_yaml

# A command's option values, by parameter name.
type Options = Mapping[str, Any]

# Each field that has a description is also a command-line option.
PERTURBATION_FIELDS = {name: field for name, field in PerturbationConfig.model_fields.items() if field.description}


def parse_fraction(text: str) -> float:
    """Parse `0.05` or `5%`."""
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= value <= 1:
        raise click.BadParameter(f"expected a value in [0, 1], got {text}. Write a fraction such as 0.05, or 5%.")
    return value


def parse_max_pdr(text: str) -> float:
    """Like `parse_fraction`, but reject `1`, which is probably meant as 1%."""
    if (value := parse_fraction(text)) == 1 and not text.endswith("%"):
        raise click.BadParameter(f"{text} as a fraction is 100%, which every model passes. Write 1% or 0.01.")
    return value


def parse_perturbations(kinds: Iterable[str], options: Options, path: str | None = None) -> list[PerturbationConfig]:
    """Return a config for each distinct kind, a name or a YAML mapping. A mapping's keys override `options`.

    `path` is the table of each kind that is named without one.
    """
    defaults = {name: options[name] for name in PERTURBATION_FIELDS if options[name] is not None}
    configs = []
    for kind in dict.fromkeys(kinds):
        raw_config = load_yaml(kind, kind) if kind.startswith("{") else {"kind": kind}
        if path and isinstance(raw_config, dict) and needs_path(str(raw_config.get("kind"))):
            raw_config = {"path": path} | raw_config
        overrides = PerturbationConfig.parse_block(raw_config, "perturbation").model_dump(exclude_unset=True)
        configs.append(PerturbationConfig.parse_block(defaults | overrides, "perturbation"))
    return configs


def parse_reader_arguments(options: Options) -> dict[str, Any]:
    """Return the keyword arguments of `read_examples` that `add_reader_options` collected."""
    if malformed := next((column for column in options["columns"] if "=" not in column), None):
        raise click.UsageError(f"--column {malformed}: expected FIELD=NAME, such as text={malformed}.")
    columns = dict(column.split("=", 1) for column in options["columns"])
    return {name: options[name] for name in READER_OPTION_NAMES if options[name]} | {"columns": columns}


def check_output_file(output_path: Path, sources: Iterable[str]) -> None:
    """Raise `PPCLError` if `output_path` would modify one of `sources`, or lacks a JSON lines suffix."""
    for source in sources:
        check_output_path(output_path, [resolve_source(source).resolve()])
    check_json_lines_path(output_path)
