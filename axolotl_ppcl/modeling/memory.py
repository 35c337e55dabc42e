"""Allocator settings, and releasing device memory."""

import ctypes
import gc
import os
import platform

import torch

from .devices import get_default_device

# Parameters of `mallopt`, from glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def release_device_memory() -> None:
    """Free unreferenced models and empty the accelerator's cache, so that another process can use the memory."""
    gc.collect()
    if get_default_device().type != "cpu":
        torch.accelerator.empty_cache()


def configure_allocator() -> None:
    """Make glibc reuse large blocks. By default, each large tensor gets a new `mmap` and its page faults.

    The settings apply to the whole process, so only an entry point may call this, and library code may not.
    """
    # oneDNN, which multiplies in bf16, caches a kernel for each of the last 1,024 shapes, and nearly every batch has
    # new ones. Those small, long-lived blocks fragment the heap by gigabytes. 16 covers the shapes that a model's
    # layers share. Both variables are read at the first matrix multiplication.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
