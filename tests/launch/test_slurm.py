"""`snakemake --profile slurm` on a real cluster. Its GPUs are dummies, so jobs that must succeed ask for none."""

import csv
import os
import signal
from contextlib import contextmanager

import psutil
import pytest

from loopback_hub import Hub
from old_driver import driver
from polyprompt.core.files import read_json
from slurm_cluster import SETTINGS, running_cluster, wait_until
from workspaces import ANSWERS, NEWS, Workspace, jobs_in, long_workspace, stored

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not os.environ.get("POLYPROMPT_TEST_SLURM"),
        reason="POLYPROMPT_TEST_SLURM=1 starts a private SLURM, as root",
    ),
]
PROFILE = ("--profile", "slurm", "--seconds-between-status-checks", "1")
REQUESTS = 600
ON_CPU = {"cluster": SETTINGS, "device": "cpu"}
WITH_MODULE = f"""
from polyprompt.paths import RULES

module ours:
    snakefile: RULES / "main.smk"
    config: config
    prefix: "ours"

use rule * from ours as ours_*

rule own:
    input: "ours/{ANSWERS}"
    output: "job.txt"
    shell: "echo $SLURM_JOB_ID $(wc -l < {{input}}) > {{output}}"
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("slurm")) as started:
        yield started


def test_the_demo_gives_a_local_runs_numbers(cluster, tmp_path):
    def demo(name, *arguments, **options):
        workspace = Workspace(tmp_path / name)
        workspace.settings = ON_CPU | {"limit": 6}
        workspace.snakemake("demo", *arguments, **options)
        with (workspace.folder / "results/demo/numbers.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if "seconds" not in row["metric"]]
        return workspace.folder / "results/demo", rows

    before = set(cluster.jobs())
    secret = {"OPENAI_API_KEY": "not-for-any-log"}
    results, numbers = demo("it's a $cluster", *PROFILE, "--verbose", env=cluster.environment | secret)
    logs = list((tmp_path / "it's a $cluster").rglob("*.log"))
    assert any("slurm_logs" in log.parts for log in logs)
    assert not [log for log in logs if "not-for-any-log" in log.read_text()]
    assert len(numbers) > 20
    assert numbers == demo("local", "--cores", "2")[1]

    jobs = {number: job for number, job in cluster.jobs().items() if number not in before}
    records = [read_json(path) for path in results.rglob("*.provenance.json")]
    submitted = {record["slurm_job"]: record["stage"] for record in records if record["slurm_job"]}
    assert submitted.keys() == jobs.keys()
    assert set(submitted.values()) == {"translate", "answer", "count_activations"}
    for job in jobs.values():
        assert (job["JobState"], job["Partition"], job["NumNodes"]) == ("COMPLETED", "cpu", "1")
        assert "gpu" not in job["TRES"] + job.get("TresPerJob", "")
    assert {job["NodeList"] for job in jobs.values()} == {"one", "two"}
    assert "The audit passed" in Workspace(tmp_path / "elsewhere").polyprompt("audit", results)


def test_an_own_rule_runs_as_a_job_after_a_modules(cluster, tmp_path, tiny):
    workspace = Workspace(tmp_path, tiny("llama").weights)
    workspace.settings = ON_CPU | {
        "cluster": SETTINGS | {"cpu_constraint": "new", "sbatch_flags": "--nice=7"}
    }
    (tmp_path / "Snakefile").write_text(WITH_MODULE)
    workspace.snakemake("job.txt", *PROFILE, env=cluster.environment, timeout=600)
    job, lines = (tmp_path / "job.txt").read_text().split()
    assert lines == "5"
    record = read_json(tmp_path / "ours" / ANSWERS.replace(".jsonl", ".provenance.json"))
    for number in (job, record["slurm_job"]):
        assert [cluster.jobs()[number][key] for key in ("Partition", "NodeList", "Nice")] == [
            "cpu",
            "two",
            "7",
        ]


def test_a_compute_job_has_no_network_but_loopback(cluster, tmp_path):
    cluster.call("sbatch", "--wait", f"--output={tmp_path / 'links'}", "--wrap=ip -oneline link show up")
    assert [line.split()[1] for line in (tmp_path / "links").read_text().splitlines()] == ["lo:"]


@contextmanager
def new_jobs(cluster):
    """Filled as the block ends."""
    before, jobs = set(cluster.jobs()), []
    yield jobs
    jobs += [job for number, job in cluster.jobs().items() if number not in before]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, tiny):
    """For tests in which no job gives answers, so that each finds the same one to do."""
    workspace = Workspace(tmp_path_factory.mktemp("w"), tiny("llama").weights)
    workspace.snakemake(ANSWERS, "--until", "prepare_model", "read_items")
    return workspace


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"gpu_partition": "gpus"}, "invalid partition specified: gpus"),
        ({"account": "nobody"}, "Invalid account"),
        ({"constraint": "h100"}, "Invalid feature specification"),
        ({"sbatch_flags": ["--exclude one", "--licenses=none"]}, "Invalid license specification"),
    ],
)
def test_a_request_that_slurm_would_refuse_stops_the_run_first(cluster, prepared, wrong, said):
    prepared.settings = {"cluster": SETTINGS | wrong}
    with new_jobs(cluster) as jobs:
        output = prepared.snakemake(ANSWERS, *PROFILE, env=cluster.environment, succeeds=False)
    assert said in output.partition("This run cannot start")[2]
    assert not jobs


def test_a_job_with_gpus_that_it_cannot_use_fails_once_and_names_the_cause(cluster, prepared, tmp_path):
    site = {
        "account": "007",
        "qos": "long",
        "constraint": "new",
        "gpu_type": "dummy-80gb",
        "gpu_flag": "gres",
    }
    # SLURM would refuse this flag beside --mem, in the check and for the job.
    prepared.settings = {
        "cluster": SETTINGS | site | {"ask_for_memory": False, "sbatch_flags": "--mem-per-cpu=900"}
    }
    with new_jobs(cluster) as jobs:
        environment = cluster.environment | driver(tmp_path, 12040)
        output = prepared.snakemake(ANSWERS, *PROFILE, env=environment, succeeds=False)
    assert "is for CUDA 12.4, and torch" in output.partition("Cause: ")[2]
    assert "To do: Build the environments for CUDA 12" in output
    (job,) = jobs
    keys = ("JobState", "Account", "QOS", "Partition", "NodeList", "MinMemoryCPU", "Requeue")
    assert [job[key] for key in keys] == ["FAILED", "007", "long", "gpu", "two", "900M", "0"]
    assert job["TresPerNode"].endswith("gpu:dummy-80gb:1")


def test_a_full_queue_blocks_no_run_and_uses_up_no_try(cluster, prepared):
    prepared.settings = {"cluster": SETTINGS | {"account": "007"}}
    other = cluster.call(
        "sbatch", "--parsable", "--hold", "--account=007", "--qos=single", "--wrap=true"
    ).strip()
    with (
        new_jobs(cluster) as jobs,
        started(cluster, prepared, "--slurm-qos", "single", "--retries", "0") as process,
    ):
        wait_until(lambda: "QOSMaxSubmitJobPerUserLimit" in (prepared.folder / "output").read_text(), process)
        cluster.call("scancel", other)
        assert process.wait(300) == 1
    assert [job["QOS"] for job in jobs] == ["single"]
    assert "no NVIDIA driver" in (prepared.folder / "output").read_text().partition("Cause: ")[2]


@pytest.mark.parametrize("target", ["selftest", "s"])
def test_the_selftest_fails_before_anything_large_is_fetched(cluster, tmp_path, target):
    hub = Hub()
    hub.push({"config.json": b"{}", "model.safetensors": b"large"})
    workspace = Workspace(tmp_path, "org/model-a")
    workspace.study["models"]["m"] |= {"billions": 40, "download_gb": 10}
    workspace.settings["cluster"] = SETTINGS | {"cpus_per_gpu": 1}
    environment = cluster.environment | {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_OFFLINE": "0",
    }
    with new_jobs(cluster) as jobs:
        output = workspace.snakemake(target, *PROFILE, env=environment, succeeds=False, timeout=300)
    hub.shutdown()
    hub.server_close()
    assert [(job["JobState"], job["TresPerJob"][-5:]) for job in jobs] == [("FAILED", "gpu:1")]
    rows = [" ".join(line.split()) for line in output.splitlines()]
    assert any(
        row.startswith("main | 1 GPU | driver | FAILED (1)") and "no NVIDIA driver" in row for row in rows
    )
    assert "vllm | 2 GPUs | all | not run |" in rows
    assert not {"fetch_weights", "build_environment"} & set(jobs_in(output))
    assert not [path for path in hub.requests if "safetensors" in path]


def test_a_large_model_is_loaded_once_for_its_data_sets(cluster, tmp_path, tiny):
    def answers(name, *arguments, **options):
        workspace = Workspace(tmp_path / name, tiny("llama").weights)
        workspace.study["models"]["m"]["billions"] = 5
        workspace.study["experiments"]["e"] = NEWS | {"directions": ["de-en", "es-en", "fr-en", "en-de"]}
        workspace.settings = ON_CPU
        files = [f"generations/m/news/{source}-en" for source in ("de", "es", "fr")]
        workspace.snakemake(*(f"results/s/{file}.jsonl" for file in files), *arguments, **options)
        assert stored(workspace) == 15
        return [[line["output_token_ids"] for line in workspace.lines(file)] for file in files]

    with new_jobs(cluster) as jobs:
        together = answers("cluster", *PROFILE, env=cluster.environment, timeout=300)
    assert len(jobs) == 1
    records = [
        read_json(path) for path in tmp_path.glob("cluster/results/s/generations/**/*.provenance.json")
    ]
    assert sorted(record["details"]["generated"] for record in records) == [0, 0, 15]
    assert together == answers("local")


@pytest.fixture(scope="module")
def expected(tmp_path_factory, tiny):
    unbroken = long_workspace(tmp_path_factory.mktemp("w"), tiny, REQUESTS)
    unbroken.run(ANSWERS.removeprefix("results/s/"))
    return [line["output_token_ids"] for line in unbroken.lines()]


@contextmanager
def started(cluster, workspace, *arguments):
    with (workspace.folder / "output").open("w") as output:
        process = psutil.Popen(
            workspace.command(ANSWERS, *PROFILE, *arguments),
            cwd=workspace.folder,
            env=cluster.environment,
            stdout=output,
            stderr=output,
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()
        process.wait()


@contextmanager
def in_mid_job(cluster, workspace, *arguments):
    """Snakemake's process and the id of its SLURM job, which has stored some answers and not all."""
    workspace.settings = ON_CPU
    with started(cluster, workspace, *arguments) as process:
        wait_until(lambda: stored(workspace), process)
        yield (
            process,
            [n for n, job in cluster.jobs().items() if job["JobName"].startswith("polyprompt-")][-1],
        )


def assert_complete_with_no_repeat(workspace, expected):
    assert [line["output_token_ids"] for line in workspace.lines()] == expected
    assert stored(workspace) == REQUESTS
    details = workspace.record()["details"]
    assert details["from_store"] > 0
    assert details["generated"] > 0
    assert len({origin["slurm_job"] for origin in details["made_by"].values()}) == 2


@pytest.mark.parametrize(
    ("ending", "asked"), [("CANCELLED", "sacct"), ("PREEMPTED", "squeue"), ("TIMEOUT", "squeue")]
)
def test_a_job_that_slurm_ends_is_resumed(cluster, tmp_path, tiny, expected, ending, asked):
    workspace = long_workspace(tmp_path, tiny, REQUESTS)
    with in_mid_job(cluster, workspace, "--slurm-status-command", asked) as (process, job):
        cluster.call("scancel", "--full", "--signal=STOP", job)  # so that it cannot finish in the meantime
        # SLURM notes the stop a moment later, and would then list even an ended job as stopped.
        wait_until(lambda: cluster.jobs()[job]["JobState"] == "STOPPED", process)
        if ending == "CANCELLED":
            cluster.call("scancel", job)
        elif ending == "PREEMPTED":
            node = f"--nodelist={cluster.jobs()[job]['NodeList']}"
            cluster.call(
                "sbatch", "--partition=urgent", node, "--cpus-per-task=2", "--output=/dev/null", "--wrap=true"
            )
        else:
            # No limit is shorter than a minute. SLURM looks at the end times twice in one.
            cluster.call("scontrol", "update", f"JobId={job}", "EndTime=now+2")
        assert process.wait(600) == 0, (tmp_path / "output").read_text()
    assert cluster.jobs()[job]["JobState"] == ending
    assert_complete_with_no_repeat(workspace, expected)


def test_a_finished_run_succeeds_while_the_controller_is_away(cluster, tmp_path, tiny):
    workspace = Workspace(tmp_path / "w", tiny("llama").weights)
    workspace.settings = ON_CPU
    (tmp_path / "squeue").write_text("#!/bin/sh\necho Unable to contact slurm controller >&2\nexit 1\n")
    (tmp_path / "squeue").chmod(0o755)
    away = cluster.environment | {"PATH": f"{tmp_path}:{cluster.environment['PATH']}"}
    output = workspace.snakemake(ANSWERS, *PROFILE, "--slurm-status-command", "sacct", env=away)
    assert "`polyprompt stop` ends: Unable to contact slurm controller" in output
    assert workspace.lines()
    records = workspace.folder / ".snakemake/polyprompt"
    assert list(records.glob("*.json"))
    workspace.snakemake(ANSWERS, *PROFILE, env=cluster.environment)
    assert not list(records.glob("*.json"))


@pytest.mark.parametrize("with_stop", [True, False])
def test_a_killed_snakemake_is_started_again(cluster, tmp_path, tiny, expected, with_stop):
    workspace = long_workspace(tmp_path, tiny, REQUESTS)
    other = cluster.call(
        "sbatch", "--parsable", "--hold", "--job-name=polyprompt-other", "--wrap=true"
    ).strip()
    with in_mid_job(cluster, workspace) as (process, job):
        cluster.call("scontrol", "suspend", job)  # so that it cannot finish in the meantime
        process.send_signal(signal.SIGKILL)
    if with_stop:
        assert "Ended 1 jobs" in workspace.polyprompt("stop", env=cluster.environment)
        assert not list(tmp_path.glob(".snakemake/locks/*"))
    workspace.snakemake(ANSWERS, *PROFILE, env=cluster.environment, timeout=600)
    assert [cluster.jobs()[number]["JobState"] for number in (job, other)] == ["CANCELLED", "PENDING"]
    assert_complete_with_no_repeat(workspace, expected)
    cluster.call("scancel", other)
