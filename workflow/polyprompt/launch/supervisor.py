"""What a run needs beside Snakemake: checks before it, room on the disk, rules for trying again, and clean-up.

A `job` is one of Snakemake's. Those of a user's own rules are left to Snakemake.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from polyprompt.core.errors import UserError
from polyprompt.launch import forecast, fork_server, selftests, shared_loads
from polyprompt.launch.commands import FORECAST_VARIABLE
from polyprompt.launch.failures import Failure, diagnose, refused, summary
from polyprompt.launch.job_file import JobFile
from polyprompt.launch.pending import PendingJobs
from polyprompt.launch.preflight import blockers, gpus_here
from polyprompt.launch.processes import SnakemakeProcess
from polyprompt.launch.runner import COMMAND
from polyprompt.launch.workflow import Workflow
from polyprompt.models.weights import delete_own, own_gigabytes
from polyprompt.store.models import note_checkpoints
from polyprompt.store.move_in import move_in


def _first_outputs(jobs: Iterable[Any]) -> set[str]:
    return {str(job.output[0]) for job in jobs if not job.is_group() and job.output}


class Supervisor:
    def __init__(self, included: list[Workflow]) -> None:
        self._file = JobFile([(plan.settings, plan.reports) for plan in included])
        # There are several where the Snakefile has several modules of ours.
        self.plans = list(dict.fromkeys(included))
        self._pending: list[PendingJobs] = []
        self._answered: dict[
            str, list[str]
        ] = {}  # the companions that were ready when their first job started
        self._finished: set[str] = set()
        self._failures: list[Failure] = []
        self._timeouts: Counter[str] = Counter()
        self._is_running = self.submits = False
        self.endings: dict[Any, tuple[str, str]] = {}  # a job's last state in SLURM, and SLURM's log
        self.refusals: dict[Any, str] = {}  # what sbatch said of a job that it did not take

    def plan_of(self, job: Any) -> Workflow | None:
        if job.is_group() or job.rule.shellcmd != COMMAND:
            return None
        return next((plan for plan in self.plans if job.output[0] in plan.jobs), None)

    def _outputs(self, plan: Workflow, jobs: Iterable[Any]) -> set[str]:
        return {str(job.output[0]) for job in jobs if self.plan_of(job) is plan}

    def fill_store(self) -> None:
        for note in (note for plan in self.plans for note in move_in(plan.settings)):
            logger.warning(note)

    def selftests_due(self, jobs: list[Any]) -> list[str]:
        to_do = {plan: self._outputs(plan, jobs) for plan in self.plans}
        return [
            output
            for plan, outputs in to_do.items()
            if any(plan.jobs[output].stage == "fetch_weights" for output in outputs)
            for output in selftests.due_first(PendingJobs(plan, outputs, outputs), gpus_here(plan))
        ]

    def check(self, workflow: Any) -> None:
        dag, options = workflow.dag, workflow.executor_settings
        if not workflow.dryrun:
            self.fill_store()
        self._pending = [
            PendingJobs(plan, self._outputs(plan, dag.jobs), self._outputs(plan, dag.needrun_jobs()))
            for plan in self.plans
        ]
        for pending in self._pending:
            pending.plan.companions = shared_loads.companions(pending.plan, pending.to_do, pending.upstream)
        asked = [pending for pending in self._pending if pending.needed]
        # Snakemake's own `--slurm-qos` and `--slurm-reservation` win.
        self.cluster = (asked or self._pending)[0].settings.cluster
        site = {
            key: getattr(options, key, None) or getattr(self.cluster, key) for key in ("qos", "reservation")
        }
        if file := os.environ.get(FORECAST_VARIABLE):
            texts = (forecast.describe(one, blockers(one, one.plan.on_cluster, site)) for one in asked)
            Path(file).write_text("\n\n".join(texts), encoding="utf-8")
            sys.exit(0)
        if workflow.touch:
            for pending in asked:
                pending.plan.touch(pending.to_do)
        if workflow.dryrun or workflow.touch:
            return
        self._is_running = True
        self.submits = workflow.executor_plugin.name == "slurm" and len(dag) > 0
        if found := [
            one for pending in asked if pending.to_do for one in blockers(pending, self.submits, site)
        ]:
            raise UserError(forecast.blocked(found))
        for pending in asked:
            pending.begin(self._file, gpus_here(pending.plan))
        self._process = SnakemakeProcess.of_this_process(self.submits)
        if self.submits:
            options.qos, options.reservation = site["qos"], site["reservation"]
            options.jobname_prefix = self._process.job_prefix

    @contextmanager
    def running(self, workflow: Any) -> Iterator[None]:
        with ExitStack() as afterwards:
            if self._is_running:
                self._process.register()
                for pending in self._pending:
                    cache = pending.settings.cache
                    afterwards.callback(note_checkpoints, pending.settings.store, cache)
                    afterwards.enter_context(self._process.using_weights(cache, pending.users))
                self._file.write(self._process.job_file)
                if self._file.pickled:
                    afterwards.enter_context(fork_server.serving())
                afterwards.callback(self._release)
            yield
        if self._is_running:
            for table in filter(None, map(selftests.report, self._pending)):
                print(f"\n{table}\n", flush=True)
        if self._failures:
            left = sum(1 for job in workflow.dag.needrun_jobs() if job.output) - len(self._failures)
            folders = [study.folder for plan in self.plans for study in plan.plans.values()]
            logger.error(f"\n{summary(self._failures, left, list(filter(Path.is_dir, folders)))}\n")

    def _release(self) -> None:
        """The run's outcome stands whatever SLURM answers now. Its record stays, so the next run cleans up."""
        try:
            self._process.release()
        except UserError as error:
            logger.warning(f"Jobs of this run may be left, which `polyprompt stop` ends: {error}")

    def startable(self, jobs: list[Any], finished: Iterable[Any], failed: Iterable[Any]) -> list[Any]:
        """Without those that wait for a selftest, for room on the disk, or to share a model with others."""
        if not self._is_running:
            return jobs
        self._finished = done = _first_outputs(finished)
        ready, failures, held = _first_outputs(jobs), _first_outputs(failed), set()
        for pending in self._pending:
            held |= selftests.held(pending, done) or self._without_room(pending, done, failures)
            for first, others in pending.plan.companions.items():
                if first in done or not pending.can_run(first, failures):
                    continue
                held.update(others)
                if first not in ready:
                    continue
                if all(other in ready or not pending.can_run(other, failures) for other in others):
                    self._answered[first] = [other for other in others if other in ready]
                else:
                    held.add(first)
        return [job for job in jobs if held.isdisjoint(job.output)]

    def is_answered(self, job: Any) -> bool:
        finished = self._answered.keys() & self._finished
        return any(_first_outputs([job]).intersection(self._answered[first]) for first in finished)

    def _without_room(self, pending: PendingJobs, finished: set[str], failed: set[str]) -> set[str]:
        """The downloads for which there is none yet. Deletes weights to make some."""
        if not (queue := pending.download_queue).waiting:
            return set()
        for marker in finished & queue.on_disk.keys():
            queue.on_disk[marker] = own_gigabytes(Path(marker))
        for marker in queue.advance(pending.busy_weights(finished, failed)):
            folder = Path(marker).parent
            if self._process.another_run_uses(pending.settings.cache, folder):
                logger.warning(f"The weights in {folder} stay, since another run uses them.")
                continue
            logger.info(f"Deleting the weights in {folder}, to make room.")
            delete_own(Path(marker))
        return set(queue.waiting)

    def count_try(self, job: Any) -> None:
        """For a job that failed. Snakemake tries again while `attempt` is within `retries`, and raises it by one."""
        if not (self._is_running and (plan := self.plan_of(job))):
            return
        output = str(job.output[0])
        (state, slurm_log), said = self.endings.pop(job, ("", "")), self.refusals.pop(job, None)
        log = Path(job.log[0])
        failure = refused(output, said) if said else diagnose(output, log, state, slurm_log, plan.settings)
        has_grown = failure.blame == "size" and self.submits and plan.double_gpus(output)
        # Work that takes longer than the site's limit is done in several jobs.
        self._timeouts[output] += state == "TIMEOUT"
        limit = 60 * plan.settings.cluster.max_hours
        goes_on = (
            state == "TIMEOUT" and self._timeouts[output] <= plan.need(output).minutes_with_margin // limit
        )
        if has_grown or goes_on or failure.blame == "cluster":
            job.attempt -= 1
        elif failure.blame != "mishap" or job.attempt > job.restart_times:
            job.attempt = job.restart_times + 1
            self._failures.append(failure)
