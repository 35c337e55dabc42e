import pytest


@pytest.fixture(scope="session")
def unfiltered_options(wordnet_directory):
    """Options with which every rule-based kind runs without a model or a download."""
    return {"min_bertscore": 0, "wordnet": str(wordnet_directory)}
