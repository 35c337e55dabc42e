import subprocess
import sys

import pytest
from click.testing import CliRunner

from axolotl_ppcl.cli import main
from tests.support.cli import run_cli


def test_ppcl_is_an_axolotl_subcommand():
    from axolotl.cli.main import cli

    assert "Score any system's predictions" in CliRunner().invoke(cli, ["ppcl", "score", "--help"]).output


@pytest.mark.parametrize("name", sorted(main.commands))
def test_command_has_help(name):
    assert run_cli(name, "--help").stdout.startswith(f"Usage: ppcl {name} ")


def test_cli_imports_no_numerical_library():
    script = "import sys, axolotl_ppcl.cli; print(*{'torch', 'numpy', 'transformers'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
