"""SLURM's commands, for what the executor plugin does not ask of them."""

import getpass
import logging
import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Mapping

from polyprompt.core.errors import UserError
from polyprompt.study.settings import Cluster

ENDED = {
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT",
}  # fmt: skip
FULL_QUEUE = r"Submit\w*Limit"  # a refusal that passes with time
_LOG = logging.getLogger(__name__)
# A job that SLURM has killed can stay listed so for days, as when its node hangs.
_LINGERING = {"COMPLETING", "STOPPED"}
_SECONDS_TO_ANSWER = 60
_SECONDS_TO_END = 180


def _call(*command: str) -> str:
    # These variables would hide jobs from the listing, or from being cancelled.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=_SECONDS_TO_ANSWER, env=environment, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"{command[0]}: {error}") from None
    if done.returncode:
        raise UserError(" ".join(done.stderr.split()) or f"{command[0]} failed")
    return done.stdout


def own_jobs() -> list[tuple[str, str, str]]:
    """The id, state and name of each job of this user that SLURM still remembers."""
    listing = _call(
        "squeue", "--all", "--states=all", "--noheader", "--format=%i|%T|%j", "-u", getpass.getuser()
    )
    rows = (line.strip().split("|", 2) for line in listing.splitlines())
    return [(row[0], row[1], row[2]) for row in rows if len(row) == 3]


def cancel(is_ours: Callable[[str], bool]) -> int:
    """Cancels jobs by name, and waits for their end: until then they may write. Returns how many."""
    cancelled: set[str] = set()
    deadline = time.monotonic() + _SECONDS_TO_END
    while living := {job: state for job, state, name in own_jobs() if state not in ENDED and is_ours(name)}:
        if new := living.keys() - cancelled:
            _call("scancel", "--quiet", *sorted(new))
            cancelled |= new
        elif time.monotonic() < deadline:
            time.sleep(1)
        elif running := sorted(job for job, state in living.items() if state not in _LINGERING):
            raise UserError(f"SLURM has not yet ended the jobs {', '.join(running)}; try again later")
        else:
            _LOG.warning("SLURM still lists the cancelled jobs %s.", ", ".join(sorted(living)))
            break
    return len(cancelled)


def gpu_option(resources: Mapping[str, object]) -> list[str]:
    if gres := resources.get("gres"):
        return [f"--gres={gres}"]
    model = f"{resources.get('gpu_model')}:" if resources.get("gpu_model") else ""
    return [f"--gpus={model}{count}"] if (count := resources.get("gpu")) else []


def with_site_options(command: str, resources: Mapping[str, object], cluster: Cluster) -> str:
    """The plugin's `sbatch` command. It refuses most flags as `slurm_extra`, and Snakemake always gives it memory."""
    if not cluster.ask_for_memory:
        command = re.sub(r" --mem \d+", "", command)
    flags = cluster.further_flags(has_gpus=bool(gpu_option(resources)))
    # First, so that the resources of a user's own rule win.
    return command.replace("sbatch", shlex.join(["sbatch", *flags]), 1)


def refusal(resources: Mapping[str, object], cpus: int, cluster: Cluster) -> tuple[str, str] | None:
    """Why SLURM would never run such a job, and the job's options. Nothing is submitted."""
    flags = {
        "slurm_account": "account",
        "slurm_partition": "partition",
        "qos": "qos",
        "reservation": "reservation",
        "runtime": "time",
        "nodes": "nodes",
        **({"mem_mb": "mem"} if cluster.ask_for_memory else {}),
    }
    # In a job's order, since the last of two flags wins.
    options = cluster.further_flags(has_gpus=bool(gpu_option(resources)))
    options += [f"--{flag}={resources[name]}" for name, flag in flags.items() if resources.get(name)]
    options += [f"--cpus-per-task={cpus}", *gpu_option(resources)]
    try:
        _call("sbatch", "--test-only", *options, "--wrap=true")
    except UserError as error:
        return None if re.search(FULL_QUEUE, str(error)) else (str(error), " ".join(options))
    return None
