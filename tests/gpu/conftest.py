import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def _require_cuda():
    if not torch.cuda.is_available():
        pytest.exit("These tests need a CUDA GPU, and torch finds none.", returncode=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PPCL_BF16")
        patch.setenv("AXOLOTL_METRIC_NDIGITS", "9")
        yield
