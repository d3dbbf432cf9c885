"""The command line, in a process of its own."""

import json
import subprocess
import sys
import time

import psutil

COMMAND = [sys.executable, "-m", "ray_agents"]


def cli(*args, code=0, **options):
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, **options)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli_json(*args, code=0):
    return json.loads(cli(*args, "--json", code=code).stdout)


def launch(*args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen([*COMMAND, *map(str, args)], start_new_session=True, **pipes)


def model_flags(server):
    return ["--model", "chat/m", "--base-url", server.url, "--price", "1,1"]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return value


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]
