"""Confines a Python process on Linux: no network, no other process, and no files but its libraries."""

import errno
import platform
import shutil
import struct
import sys
from pathlib import Path

from ray_agents.core.errors import UsageError

WORKSPACE = "/workspace"
TEMPORARY_BYTES = 64_000_000

_LIBRARIES = (
    *("/usr/lib", "/usr/lib64", "/usr/local/lib", "/lib", "/lib64"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/usr/share/zoneinfo", "/usr/share/fonts"),
)
_ENVIRONMENT = {
    "HOME": "/tmp",
    "MPLBACKEND": "agg",
    # Thread pools and arenas reserve address space, which is what the limit on memory counts.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}

# The tables below have a column for each of these machines, which are known to seccomp by these numbers.
_MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_CLONE, _CLONE3, _CLONE_THREAD = (56, 220), 435, 0x10000
_REFUSED = {
    # A second process would have a second limit on memory.
    "fork": (57, None),
    "vfork": (58, None),
    # These hold memory outside that limit.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "unshare": (272, 97),
    # These would let it miss our signals, or outlive us.
    "setpgid": (109, 154),
    "setsid": (112, 157),
    "prctl": (157, 167),
    "timer_create": (222, 107),
    # Namespaces do not cover every family of sockets, nor the kernel's keyring.
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}


def command(workspace_bytes: int, seccomp: int) -> list[str]:
    """Starts this Python, confined. `seccomp` is a file descriptor from which to read `seccomp_filter()`."""
    bwrap = shutil.which("bwrap")
    if not bwrap or sys.platform != "linux" or platform.machine() not in _MACHINES:
        raise unavailable("It needs Linux on x86-64 or ARM64, and bubblewrap (apt install bubblewrap).")
    python = str(Path(sys.executable).resolve())
    packages = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    readable: list[str] = []
    for path in (*_LIBRARIES, f"{sys.base_prefix}/lib", f"{sys.base_prefix}/lib64", *packages, python):
        if not any(Path(path).is_relative_to(outer) for outer in readable):
            readable.append(path)
    variables = _ENVIRONMENT | {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": ":".join(packages)}
    return [
        *(bwrap, "--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534", "--cap-drop", "ALL"),
        *("--hostname", "sandbox", "--die-with-parent", "--as-pid-1", "--seccomp", str(seccomp)),
        *("--size", str(TEMPORARY_BYTES), "--tmpfs", "/tmp"),
        *("--size", str(workspace_bytes), "--tmpfs", WORKSPACE, "--chdir", WORKSPACE),
        *(part for path in readable for part in ("--ro-bind-try", path, path)),
        *("--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/"),
        *(part for variable in variables.items() for part in ("--setenv", *variable)),
        *(python, "-S", "-P", "-B", "-X", "utf8"),
    ]


def unavailable(cause: str) -> UsageError:
    return UsageError(
        f"The CPython sandbox cannot be confined on {platform.node()}, so it will not start. {cause} "
        "The default, --sandbox monty, runs anywhere."
    )


def seccomp_filter() -> bytes:
    """A classic BPF program that refuses the calls above, and allows threads but not processes."""
    machine = platform.machine()
    column = list(_MACHINES).index(machine) if machine in _MACHINES else 0
    load, if_equal, if_at_least, if_set, give = 0x20, 0x15, 0x35, 0x45, 0x06
    allow = (give, 0, 0, 0x7FFF0000)
    refuse, unknown = ((give, 0, 0, 0x50000 | code) for code in (errno.EPERM, errno.ENOSYS))
    # An instruction is an operation, how many to skip if it is true, how many if false, and an operand.
    program = [
        *((load, 0, 0, 4), (if_equal, 1, 0, _MACHINES.get(machine, 0)), unknown),  # another architecture
        *((load, 0, 0, 0), (if_at_least, 0, 1, 0x40000000), unknown),  # the x32 numbering
        *((if_equal, 0, 1, _CLONE3), unknown),  # its flags cannot be read here; libc falls back to clone
    ]
    for numbers in _REFUSED.values():
        if (number := numbers[column]) is not None:
            program += [(if_equal, 0, 1, number), refuse]
    program += [(if_equal, 0, 3, _CLONE[column]), (load, 0, 0, 16), (if_set, 1, 0, _CLONE_THREAD)]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in (*program, refuse, allow))
