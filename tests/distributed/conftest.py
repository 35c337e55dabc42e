import os

from tests.support.launching import ROOT

os.environ |= {
    "GLOO_SOCKET_IFNAME": "lo",
    "DS_ACCELERATOR": "cpu",
    "AXOLOTL_METRIC_NDIGITS": "9",
    "PYTHONPATH": str(ROOT),
}
