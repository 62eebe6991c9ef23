"""Starts a run's local jobs as forks of one process, so that each library is imported once and not once a job.

Snakemake still decides what runs when. `launch/runner.py` hands a job over, and stands for it until it ends.
"""

import gc
import json
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any, NoReturn

from polyprompt.core.validation import Record
from polyprompt.launch.job_file import JobFile
from polyprompt.launch.runner import SERVER_VARIABLE
from polyprompt.records.job import STAGES
from polyprompt.records.provenance import origin

_TORCH = (
    "polyprompt.engines.network",
    *(f"transformers.models.{name}.modeling_{name}" for name in ("llama", "t5", "mt5")),
)
_GENERATING = (
    *_TORCH,
    *(
        f"polyprompt.engines.{name}"
        for name in ("padded", "shared", "encoder_decoder", "likelihood", "packed_weights")
    ),
)
_DRAWING = ("matplotlib.figure", "matplotlib.backends.backend_pdf", "matplotlib.backends.backend_agg")
# What a stage imports only once it runs.
LIBRARIES = {
    "prepare_model": (
        *_TORCH,
        "polyprompt.models.random_model",
        "transformers.models.auto.tokenization_auto",
    ),
    **dict.fromkeys(("translate", "answer", "time_runs"), _GENERATING),
    **dict.fromkeys(("count_activations", "read_states"), (*_TORCH, "polyprompt.activations.replay")),
    "train": (*_TORCH, "polyprompt.training.trainer", *_DRAWING),
    "score": ("sacrebleu",),
    **dict.fromkeys(("draw_figure", "compare_with_paper"), _DRAWING),
}
# An import may start a GPU's driver, which does not survive a fork.
_GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
# Nor does a pool of threads. A job that loads a model tells torch its own number.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A decoding step reads every weight, which is faster from huge pages. glibc reads this as it starts.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


@contextmanager
def serving() -> Iterator[None]:
    """Leaving waits for the jobs' end. Without a server, each job does its own imports."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        # macOS's libraries do not survive a fork, and a socket's path has room for 107 bytes.
        if sys.platform != "linux" or len(os.fsencode(path := f"{folder}/jobs")) > 107:
            yield
            return
        listener.bind(path)
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", "-m", __name__, str(listener.fileno())]
        # Its input closes however Snakemake ends, and that ends it.
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=_HUGE_PAGES | os.environ | _ONE_THREAD,
        ):
            listener.close()
            os.environ[SERVER_VARIABLE] = path
            try:
                yield
            finally:
                del os.environ[SERVER_VARIABLE]


def _import_for(file: JobFile, output: str) -> None:
    known, job = len(sys.modules), pickle.loads(file.pickled[output]).job
    # A cluster's job that runs here has its answers in the store.
    libraries = () if output in file.threads else LIBRARIES.get(job.stage, ())
    speaker = getattr(job.spec, "speaker", None)
    if _TORCH[0] in libraries:
        if any(Path(device).exists() for device in _GPU_DEVICES) or (speaker and speaker.model.is_service):
            libraries = ()
        elif speaker and speaker.model.adapter:
            libraries += ("peft",)
    for name in (STAGES[job.stage], *libraries):
        import_module(name)
    if len(sys.modules) > known:
        _build_validators(Record)
        # Collecting among these objects would take a job time, and copy their memory.
        gc.freeze()


def _build_validators(kind: type[Record]) -> None:
    for subclass in kind.__subclasses__():
        subclass.model_rebuild(raise_errors=False)
        _build_validators(subclass)


def _follow_runner(connection: socket.socket) -> None:
    """It sends a byte when it is told to stop. If it is killed, so is the job."""
    with suppress(OSError):
        while connection.recv(1):
            os.kill(os.getpid(), signal.SIGTERM)
    os.kill(os.getpid(), signal.SIGKILL)


def _become_job(file: JobFile, connection: socket.socket, streams: list[int], order: list[Any]) -> NoReturn:
    status = 1
    try:
        threads, output, folder, environment = order
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        os.chdir(folder)
        os.environ.update(environment)
        tempfile.tempdir = None
        gc.enable()
        Thread(target=_follow_runner, args=[connection], daemon=True).start()
        status = file.run(output, threads)
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else 1
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
            connection.send(bytes([status % 256]))
        # Taking the libraries apart takes longer than most jobs.
        os._exit(status)


def _start_job(file: JobFile, listener: socket.socket) -> None:
    connection, _ = listener.accept()
    streams = socket.recv_fds(connection, 1, 3)[1]
    with connection, connection.makefile("rb") as lines:
        if (line := lines.readline()).endswith(b"\n"):
            order = json.loads(line)
            # The job meets the same fault, and has a log for it.
            with suppress(Exception):
                _import_for(file, order[1])
            if not os.fork():
                listener.close()
                _become_job(file, connection, streams, order)
    for stream in streams:
        os.close(stream)


def main() -> None:
    gc.disable()
    # Ctrl-C reaches a job through its runner.
    signal.signal(signal.SIGINT, lambda *_: None)
    file = JobFile.of_this_run()
    origin(1)  # reads the libraries' versions, once for all jobs
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
            _start_job(file, listener)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    with suppress(ChildProcessError):
        while os.wait():
            pass
    os._exit(0)


if __name__ == "__main__":
    main()
