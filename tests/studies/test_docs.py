"""The manual's links, and its coverage of the Python API."""

import inspect
import re
from pathlib import Path

import pytest

import axolotl_ppcl

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "prompt_strategies/README.md"])
API_PAGE = ROOT / "docs/api.md"


def read_prose(path):
    """Return a Markdown file's text without its fenced code blocks."""
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)


def find_anchors(path):
    """Return the anchor that GitHub derives from each heading."""
    headings = re.findall(r"^#+ (.+)", read_prose(path), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_resolvable(page, link):
    relative_path, _, anchor = link.partition("#")
    target = page.parent / relative_path if relative_path else page
    return target.exists() and (not anchor or anchor in find_anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    text = re.sub(r"`[^`]*`", "", read_prose(page))
    links = [link for link in re.findall(r"\]\(([^)]+)\)", text) if "://" not in link]
    assert links
    assert [link for link in links if not is_resolvable(page, link)] == []


def test_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_api_page_covers_public_names():
    assert {name for name in axolotl_ppcl.__all__ if name.lower() not in find_anchors(API_PAGE)} == set()


@pytest.mark.parametrize(
    "name", ["Predictor", "Prompting", "audit", "evaluate", "make_twins", "read_examples", "score"]
)
def test_api_page_signature_matches_code(name):
    signature = re.search(rf"text\n{name}\((.*?)\)(?: -> [^\n]+)?$", API_PAGE.read_text(), re.MULTILINE | re.DOTALL)[1]
    documented_names = re.findall(r"(?:^|,)\s*\*?([a-z_]+)", signature)
    parameters = inspect.signature(getattr(axolotl_ppcl, name)).parameters.values()
    assert documented_names == [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]
