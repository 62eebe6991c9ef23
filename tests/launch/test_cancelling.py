"""Cancelling a run's jobs, where SLURM goes on listing them."""

import pytest

from polyprompt.core.errors import UserError
from polyprompt.launch import slurm


@pytest.fixture
def listed(tmp_path, monkeypatch):
    """Sets what `squeue` prints, whatever is cancelled."""
    for name, body in {"squeue": "cat jobs", "scancel": 'echo "$@" >> cancelled'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(slurm, "_SECONDS_TO_END", 0)
    return lambda *jobs: (tmp_path / "jobs").write_text("\n".join(jobs))


@pytest.mark.parametrize("state", ["COMPLETING", "STOPPED"])
def test_a_killed_job_that_stays_listed_blocks_nothing(listed, tmp_path, caplog, state):
    listed(f"1|{state}|ours", "2|RUNNING|theirs", "3|FAILED|ours")
    assert slurm.cancel("ours".__eq__) == 1
    assert (tmp_path / "cancelled").read_text() == "--quiet 1\n"
    assert "still lists the cancelled jobs 1." in caplog.text


@pytest.mark.parametrize("state", ["RUNNING", "PENDING"])
def test_a_job_that_may_still_write_is_named(listed, state):
    listed("1|COMPLETING|ours", f"2|{state}|ours")
    with pytest.raises(UserError, match="not yet ended the jobs 2;"):
        slurm.cancel("ours".__eq__)
