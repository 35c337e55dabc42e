from eval.pages.results import load_results
from eval.pages.templates import render_pages


def test_generated_pages_are_up_to_date():
    pages = render_pages(load_results())
    assert {path.name for path in pages} == {"results.md", "speed.md"}
    for path, text in pages.items():
        assert path.read_text() == text, f"{path} is out of date. Run `python -m eval.pages`."
