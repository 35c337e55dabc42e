"""Heavy dependencies that a package must not import."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("modules", "forbidden_module"),
    [
        ("axolotl_ppcl.cli, axolotl_ppcl.eval.report", "torch"),
        ("axolotl_ppcl.inference, axolotl_ppcl.loss", "axolotl"),
    ],
)
def test_packages_avoid_heavy_imports(modules, forbidden_module):
    code = f"import sys, {modules}; sys.exit({forbidden_module!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
