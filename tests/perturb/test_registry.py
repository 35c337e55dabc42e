import subprocess
import sys
from importlib import import_module

import pytest

from axolotl_ppcl.perturb.registry import KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_kind_module_has_factory(kind):
    assert callable(import_module(KINDS[kind].module).create_perturbation)


def test_package_import_loads_no_kind():
    code = "import sys, axolotl_ppcl.perturb; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"nltk", "torch", *(spec.module for spec in KINDS.values())} & set(modules)
