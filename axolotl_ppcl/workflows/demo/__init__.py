"""`ppcl demo`: a synthetic data set, and a recipe that trains on it in minutes."""

import json
from importlib.resources import files
from pathlib import Path

from axolotl_ppcl.utils.atomic import write_json_lines, write_text

from .synthetic import generate_synthetic_examples


def write_demo(output_directory: Path) -> Path:
    """Write the data and the recipe, and return the recipe's path. An existing file is not overwritten."""
    data_path, recipe_path = output_directory / "synthetic.jsonl", output_directory / "demo.yml"
    if not data_path.exists():
        examples = generate_synthetic_examples(train_count=480, test_count=200)
        write_json_lines(data_path, (example.to_json() for example in examples))
    if not recipe_path.exists():
        template = files(__name__).joinpath("recipe.yml").read_text(encoding="utf-8")
        recipe = template.format(data_path=_quote_path(data_path), output_directory=_quote_path(output_directory))
        write_text(recipe_path, recipe)
    return recipe_path


def _quote_path(path: Path) -> str:
    """Return the absolute path as a JSON string, which is also a valid YAML scalar."""
    return json.dumps(str(path.resolve()), ensure_ascii=False)
