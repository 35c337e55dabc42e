"""Running the `ppcl` command in this process."""

from click.testing import CliRunner

from axolotl_ppcl.cli import main


def run_cli(*arguments, stdin=None, status=0):
    """Run `ppcl` with `arguments`, assert that its exit status is `status`, and return click's `Result`."""
    result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result
