"""The local model's process: `llama_server.py MODEL WINDOW PARENT_PID [TEMPLATE]` prints its address."""

import os
import sys
import threading
import time


def main(model: str, window: int, parent: int, template: str = "") -> None:
    threading.Thread(target=_end_with_stdin, daemon=True).start()
    address = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever llama.cpp prints goes to the log
    # By default its threads spin while they wait for each other, which on a busy machine is ten times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = model
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.chat_template = template  # empty for the model's own
    params.ui = False
    params.endpoint_slots = False
    params.warmup = False
    params.verbosity = 1  # errors only
    params.n_ctx = window
    params.n_parallel = 1  # requests queue, and each has the whole window
    params.cache_ram_mib = 512  # for the prompts of agents that take turns
    params.enable_reasoning = 0  # thinking would use up the short output limit
    params.sampling.temp = 0.0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    server = xllamacpp.Server(params)
    print(server.listening_address, file=address, flush=True)
    while os.getppid() == parent or os.name == "nt":  # a fork of the caller could keep stdin open
        time.sleep(0.5)
    os._exit(0)


def _end_with_stdin() -> None:
    """The system closes this pipe however the caller ends, even by kill -9."""
    os.read(0, 1)
    os._exit(0)


def _threads() -> int:
    """llama.cpp's own choice counts the machine's cores, not the ones that we may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if cores <= 4 else min(max(4, cores // 2), 16)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), *sys.argv[4:])
