"""The locks of the SQLite journal: one holder at a time, whoever else comes and goes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock, Timeout

from ray_agents.journal.file_locks import FileLocks

FORKS_AND_DIES = """
import os, pathlib, sys
from ray_agents.journal.file_locks import FileLocks
locks = FileLocks(pathlib.Path(sys.argv[1]))
assert locks.acquire("run", 0)
if not os.fork():
    print("forked", flush=True)
    sys.stdin.read()
os._exit(0)
"""


def test_a_lock_has_one_holder_though_each_removes_its_file(tmp_path):
    def count(_):
        locks = FileLocks(tmp_path / "locks")
        for _ in range(20):
            assert locks.acquire("run", -1)
            counter.write_text(str(int(counter.read_text()) + 1))
            locks.release("run")

    (counter := tmp_path / "counter").write_text("0")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count, range(4)))
    assert counter.read_text() == "80" and not list((tmp_path / "locks").iterdir())


def test_it_is_the_same_lock_that_the_first_release_takes(tmp_path):
    locks, older = FileLocks(tmp_path), FileLock(tmp_path / "run", timeout=0)
    with older:
        assert not locks.acquire("run", 0.01)
    assert locks.acquire("run", 0)
    with pytest.raises(Timeout):
        older.acquire()
    locks.release_all()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no fork")
def test_a_forked_child_does_not_keep_the_lock_of_its_dead_parent(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FORKS_AND_DIES, tmp_path], **pipes) as parent:
        assert parent.stdout.readline() == b"forked\n" and parent.wait() == 0
        locks = FileLocks(tmp_path)
        assert locks.acquire("run", 0)
        locks.release_all()
