import os
import shutil

import pytest

from axolotl_ppcl import PPCLError, make_twins
from axolotl_ppcl.perturb.lexicons import wordnet
from tests.support import tiny


def generate_synonym_text(**options):
    [twin] = make_twins([tiny.parse_example("some songs")], {"synonym": {"min_bertscore": 0, **options}})
    return twin.example.text


@pytest.fixture
def group_writable_umask():
    previous_umask = os.umask(0o002)
    yield
    os.umask(previous_umask)


def test_download_on_first_use(file_server, wordnet_directory, group_writable_umask, monkeypatch):
    served_directory, base_url = file_server
    monkeypatch.setattr(wordnet, "WORDNET_URL", f"{base_url}/wordnet.zip#wordnet")
    with pytest.raises(PPCLError, match=r"download failed.*--wordnet"):
        generate_synonym_text()
    shutil.make_archive(served_directory / "wordnet", "zip", wordnet_directory.parent)
    assert generate_synonym_text() == "some tunes"


def test_zip_is_read_without_extraction(wordnet_directory, tmp_path):
    zip_path = shutil.make_archive(tmp_path / "wordnet", "zip", wordnet_directory.parent)
    assert generate_synonym_text(wordnet=zip_path) == "some tunes"


def test_crlf_line_endings(wordnet_directory, tmp_path):
    for path in shutil.copytree(wordnet_directory, tmp_path / "wordnet").iterdir():
        path.write_text(path.read_text(), newline="\r\n")
    assert generate_synonym_text(wordnet=str(tmp_path / "wordnet")) == "some tunes"


def test_group_writable_files_are_read(wordnet_directory, tmp_path):
    directory = shutil.copytree(wordnet_directory, tmp_path / "wordnet")
    for path in [directory, *directory.iterdir()]:
        path.chmod(0o775)
    assert generate_synonym_text(wordnet=str(directory)) == "some tunes"


def test_directory_without_wordnet_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("PPCL_WORDNET", str(tmp_path))
    with pytest.raises(PPCLError, match=r"cannot read WordNet.*index\.noun.*PPCL_WORDNET"):
        generate_synonym_text()
