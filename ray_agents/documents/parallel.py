"""Reading many files on all cores, in other processes, so that a hang or a crash costs only one file."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ray_agents.core.errors import UsageError, describe
from ray_agents.core.garbage import collect_less_often
from ray_agents.documents import watchdog
from ray_agents.documents.document import Document, Reader
from ray_agents.documents.readers import is_plain, read_bytes, read_file, reader_for

STALLED_SECONDS = 120.0  # without finishing a page, a record or a file
MAX_PROCESSES = 32
_FEW_BYTES = 2**20  # of plain text, which is read in less time than a process takes to start
_AHEAD = 8  # files for each process that may wait, read, for the caller to take them

Prepare = Callable[[Document], Any]


@dataclass(frozen=True)
class Reading:
    """What came of one file.

    Attributes:
        documents: Each as `prepare` left it. Take them before asking for the next file.
        warnings: The parts that were not read.
        problem: Why none of it was read. There are then no documents.
    """

    path: Path
    documents: Iterable[Any] = ()
    warnings: tuple[str, ...] = ()
    problem: str = ""


def read_files(
    paths: Iterable[Path], prepare: Prepare | None = None, *, processes: int | None = None
) -> Generator[Reading, None, None]:
    """A `Reading` for each file, as it ends. `prepare` runs on each document, in the reading process."""
    sizes = {path: _size(path) for path in paths}
    waiting = sorted(sizes, key=sizes.__getitem__, reverse=True)  # so that no long file is left for last
    with tempfile.TemporaryDirectory(prefix="ray-agents-") as folder:
        jobs = (_Job(p, reader_for(p.name), prepare, Path(folder, str(n))) for n, p in enumerate(waiting))
        if sum(sizes.values()) <= _FEW_BYTES and all(is_plain(path.name) for path in sizes):
            done: Iterator[tuple[_Job, Reading]] = ((job, job.run()) for job in jobs)
        else:
            done = _in_processes(jobs, min(len(sizes), processes or _cores()))
        try:
            for job, reading in done:
                yield reading if reading.problem else Reading(job.path, job.results(), reading.warnings)
                job.spool.unlink(missing_ok=True)
        finally:
            done.close()  # type: ignore[attr-defined]


def read_apart(data: bytes, url: str, reader: Reader) -> list[Document]:
    """As `read_bytes`, in another process, so that a download cannot crash or hold up an agent's actor."""
    with tempfile.TemporaryDirectory(prefix="ray-agents-") as folder, closing(_Process()) as process:
        (job := _Job(Path(folder, "download"), reader, None, Path(folder, "spool"), url)).path.write_bytes(
            data
        )
        if problem := process.run(job).problem:
            raise UsageError(problem.replace(str(job.path), url))
        return list(job.results())


@dataclass(frozen=True)
class _Job:
    path: Path
    reader: Reader | None
    prepare: Prepare | None
    spool: Path  # results wait on disk, since a file of records may be larger than memory
    url: str = ""  # of what `path` is a copy of

    def run(self) -> Reading:
        warnings: list[str] = []
        with self.spool.open("wb") as spool:
            try:
                for document in self._documents():
                    warnings += document.warnings
                    pickle.dump(self.prepare(document) if self.prepare else document, spool)
                    watchdog.progress()
            except UsageError as error:
                return Reading(self.path, problem=str(error).encode(errors="replace").decode())
        return Reading(self.path, warnings=tuple(warnings))

    def _documents(self) -> Iterator[Document]:
        if self.url:
            return read_bytes(self.path.read_bytes(), self.url, self.reader)
        return read_file(self.path, self.reader)

    def results(self) -> Iterator[Any]:
        with self.spool.open("rb") as spool:
            while spool.peek(1):
                yield pickle.load(spool)


def _in_processes(jobs: Iterator[_Job], count: int) -> Iterator[tuple[_Job, Reading]]:
    processes = [_Process() for _ in range(count)]
    idle: SimpleQueue[_Process] = SimpleQueue()
    for process in processes:
        idle.put(process)

    def run(job: _Job) -> tuple[_Job, Reading]:
        process = idle.get()
        try:
            return job, process.run(job, retry=True)
        finally:
            idle.put(process)

    running: set[Future[tuple[_Job, Reading]]] = set()
    threads = ThreadPoolExecutor(count)
    try:
        while running := running | {
            threads.submit(run, j) for j in islice(jobs, count * _AHEAD - len(running))
        }:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for process in processes:
            process.close()
        threads.shutdown()


class _Process:
    """Not of `multiprocessing`, which runs the user's script again, and whose pools die with a member."""

    def __init__(self) -> None:
        self._closed = False
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, job: _Job, retry: bool = False) -> Reading:
        import cloudpickle  # type: ignore[import-untyped]

        try:
            request = cloudpickle.dumps(job)
        except Exception as error:
            return Reading(job.path, problem=f"{job.path} has a reader that cannot be pickled ({error}).")
        child = self._child = self._child or _start()
        assert child.stdin and child.stdout
        started = time.monotonic()
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            if not self._closed:
                pickle.dump((request, STALLED_SECONDS), child.stdin)
                child.stdin.flush()
                answer: Reading | Exception = pickle.load(child.stdout)
                if isinstance(answer, Reading):
                    return answer
                raise answer
        self._child = None
        stalled = _end(child) == 1 and time.monotonic() - started >= STALLED_SECONDS
        if retry and not self._closed:  # the machine may have been paused, or short of memory
            return self.run(job)
        cause = f"made no progress for {STALLED_SECONDS:g} s" if stalled else "crashed"
        return Reading(job.path, problem=f"{job.path} was not read, as its reader {cause}: save it again.")

    def close(self) -> None:
        self._closed = True
        if child := self._child:
            _end(child)


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # or Ctrl-C would look like the crash of a reader
    )


def _end(child: "subprocess.Popen[bytes]") -> int:
    child.kill()
    for pipe in (child.stdin, child.stdout):
        with suppress(OSError):
            pipe.close()  # type: ignore[union-attr]
    return child.wait()


def serve() -> None:
    """The reading process. It ends when its input does."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a reader may print
    collect_less_often()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request, seconds = pickle.load(sys.stdin.buffer)
        watchdog.start(seconds)
        try:
            answer = pickle.dumps(pickle.loads(request).run())
        except Exception as error:  # not the file's fault, as with a full disk, so not kept as its problem
            answer = pickle.dumps(UsageError(f"Cannot read the documents ({describe(error)})."))
        watchdog.stop()
        answers.write(answer)
        answers.flush()


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_PROCESSES)
