"""The key-free model: a llama.cpp server on loopback, in a process that cannot outlive its caller."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ray_agents.core.errors import UsageError
from ray_agents.models.weights import gguf_file

_EXTRA = ("xllamacpp", "huggingface_hub", "gguf", "numpy")
_SERVER = Path(__file__).with_name("llama_server.py")


@contextmanager
def serve_local(name: str, context_window: int) -> Iterator[str]:
    """Run the model, and yield its base URL. Entering blocks until it is downloaded and loaded."""
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise UsageError(
            "The local model is not installed: run pip install 'ray-agents[local]', or set a provider's key."
        )
    path = gguf_file(name)
    command = [sys.executable, "-P", str(_SERVER), str(path), str(context_window), str(os.getpid())]
    with (
        tempfile.TemporaryFile() as log,
        # In a session of its own it is spared Ctrl-C, which is the caller's to handle.
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, start_new_session=True
        ) as server,
    ):
        try:
            assert server.stdout
            if not (address := server.stdout.readline().decode().strip()):
                log.seek(0)
                cause = _first_error(log.read().decode(errors="replace")) or f"exit code {server.wait()}"
                raise UsageError(
                    f"llama.cpp could not load {path} ({cause}). "
                    "Check that it is a whole GGUF file and fits in memory."
                )
            yield f"{address}/v1"
        finally:
            server.kill()


def _first_error(log: str) -> str:
    lines = (
        line for line in log.splitlines() if any(w in line.lower() for w in ("error", "fail", "invalid"))
    )
    return next(lines, "").rpartition(": ")[2].strip()[:200]
