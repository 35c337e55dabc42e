"""Starting training and commands in subprocesses."""

import multiprocessing
import os
import socket
import subprocess
import sys
from multiprocessing.connection import wait
from pathlib import Path

from tests.support.training import write_recipe

ROOT = Path(__file__).parents[2]
_TIMEOUT_SECONDS = 600
_PRELOADED_MODULES = [
    *("axolotl.cli.train", "axolotl.cli.config", "axolotl.common.datasets", "axolotl.train", "deepspeed"),
    *("axolotl_ppcl.train.plugin", "axolotl_ppcl.train.trainer", "axolotl_ppcl.train.job"),
]


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def build_two_rank_options():
    port = find_free_port()
    return ["--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1", f"--main_process_port={port}"]


def run_module(*command, **environment):
    """Run `python -m`, and require exit status 0."""
    result = subprocess.run(
        [sys.executable, "-m", *map(str, command)],
        env=os.environ | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=_TIMEOUT_SECONDS,
    )
    assert result.returncode == 0, result.stderr[-5000:]
    return result


def train_on_two_ranks(recipe, expected_exit_code=0, **environment):
    """Run Axolotl's entry point in two processes, with the variables that `accelerate launch` sets.

    Both are forked from a server that has imported Axolotl, since that import takes longer than a tiny run.
    """
    context, recipe_path = multiprocessing.get_context("forkserver"), write_recipe(recipe)
    context.set_forkserver_preload(_PRELOADED_MODULES)
    environment |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    environment["MASTER_PORT"] = str(find_free_port())
    processes = [context.Process(target=_run_rank, args=(recipe_path, rank, environment)) for rank in (0, 1)]
    for process in processes:
        process.start()
    wait([process.sentinel for process in processes], _TIMEOUT_SECONDS)
    for process in processes:
        # If one rank has failed, the other may be blocked in a collective.
        process.join(30)
        process.kill()
    log = recipe_path.with_suffix(".rank0.log").read_text()
    assert expected_exit_code in (exit_codes := [process.exitcode for process in processes]), log[-5000:]
    assert expected_exit_code or exit_codes == [0, 0], log[-5000:]


def _run_rank(recipe_path, rank, environment):
    from axolotl.cli.train import do_cli

    os.environ |= environment | {"RANK": str(rank), "LOCAL_RANK": str(rank)}
    with recipe_path.with_suffix(f".rank{rank}.log").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.argv[1:] = [str(recipe_path)]
    do_cli(str(recipe_path))
