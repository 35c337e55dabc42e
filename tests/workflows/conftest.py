from contextlib import contextmanager
from unittest.mock import patch

import pytest
import yaml

from tests.support.training import run_training


@pytest.fixture(scope="session")
def patch_launcher():
    """A context manager in which stages train in this process. It yields the names of the launched stages."""

    @contextmanager
    def patch_launch_training():
        stage_names = []

        def launch_training(recipe_path, launcher_options, log_file):
            stage_names.append(recipe_path.parent.name)
            return bool(run_training(yaml.safe_load(recipe_path.read_text())))

        with patch("axolotl_ppcl.workflows.stage.launch_training", launch_training):
            yield stage_names

    return patch_launch_training


@pytest.fixture
def launched_stages(patch_launcher):
    with patch_launcher() as stage_names:
        yield stage_names
