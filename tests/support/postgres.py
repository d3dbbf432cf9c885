"""A real PostgreSQL of the tests' own, on loopback.

with postgres() as server:
    url = server.new_database()
"""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

USER, PASSWORD = "agents", "correct-horse-battery"


def programs():
    """The folder with the server's programs. Debian keeps them off the PATH."""
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if found:
        return Path(found).resolve().parent
    if os.environ.get("REQUIRE_POSTGRES"):
        pytest.fail("PostgreSQL is not installed.")
    return pytest.skip("PostgreSQL is not installed.")


class Postgres:
    def __init__(self, folder, fsync):
        self._fsync = fsync
        self._folder, self._programs = folder, programs()
        self._names = (f"test_{n}" for n in itertools.count())
        self._account = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        if self._account:
            shutil.chown(folder, self._account)
        (folder / "password").write_text(PASSWORD)
        self._run("initdb", "-U", USER, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "-N")

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    @property
    def pid(self):
        return int((self._folder / "data" / "postmaster.pid").read_text().split()[0])

    def new_database(self):
        """The URL of an empty database."""
        name = next(self._names)
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories='' -c shared_buffers=32MB"
        settings += f" -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", settings)

    def stop(self, mode="immediate"):
        """An `immediate` stop is a crash, and a `fast` one is orderly."""
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._folder,
            env={"PGDATA": str(self._folder / "data"), "LC_ALL": "C"},
            user=self._account,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def postgres(fsync=False):
    """Without `fsync` it starts and stops sooner, and still keeps every commit when its processes die."""
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:  # Only its owner can enter `tmp_path`.
        server = Postgres(Path(folder), fsync)
        server.start()
        try:
            yield server
        finally:
            server.stop()
