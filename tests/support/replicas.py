"""Two `serve` processes on one journal, of which one is killed in the middle of its runs."""

import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from ray_agents import events
from tests.server.api import Api
from tests.support.cli import launch, wait_for
from tests.support.model_server import Answer, Call, ModelServer
from tests.support.research import open_journal

OUTPUT = 500  # tokens in each reply, at $8 a million
PER_RUN = {"ample": 1.0, "tight": 0.016}  # dollars in each limit. A whole run's output alone costs 0.016


@contextmanager
def replica(*flags):
    process = launch("serve", "--port", 0, "--shutdown-grace", 0, *flags)
    try:
        before = []
        while not (line := process.stderr.readline()).startswith("Serving on"):
            assert line, f"The server did not start: {''.join(before)}"
            before.append(line)
        yield process, line.split()[-1]
    finally:
        kill(process)


def kill(process):
    """kill -9 of all that the replica started, as when its machine is lost."""
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                each.kill()
    process.communicate()


def kill_one_of_two(docs, runs, flags=()):
    """Half of the runs go to each replica, and a third to a key that cannot pay for all. Returns figures."""
    calls, billed, killed = Counter(), Counter(), threading.Event()
    keys = ["tight" if n % 3 == 2 else "ample" for n in range(runs)]
    limits = {key: round(dollars * keys.count(key), 6) for key, dollars in PER_RUN.items()}

    def script(turn):
        n = int(re.search(r"Question (\d+)", turn.text)[1])
        calls[n, turn.n] += 1
        size, output = len(turn.text) // 4, min(OUTPUT, turn.body.get("max_tokens") or OUTPUT)
        billed[n] += (2 * size + 8 * output) / 1e6
        if (keys[n] == "ample" and turn.n == 1) or (keys[n] == "tight" and turn.n == 0):
            killed.wait(300)
        if turn.can_call and turn.n < 3:
            return Answer(calls=[Call("search", query=f"Ness Bridge {turn.n}")], input=size, output=output)
        return Answer("It opened in 1932 [1].", input=size, output=output)

    file = Path(docs).parent / "keys.toml"
    file.write_text("".join(f'[{key}]\nkey = "{key}"\nper_day = {limit}\n' for key, limit in limits.items()))
    with ModelServer(script, record=False) as model, ExitStack() as stack, closing(open_journal()) as journal:
        stack.callback(killed.set)
        shared = [
            "--model",
            "chat/m",
            "--base-url",
            model.url,
            "--price",
            "2,8",
            "--docs",
            docs,
            "--keys",
            file,
        ]
        processes, urls = zip(*(stack.enter_context(replica(*shared, *flags)) for _ in range(2)), strict=True)
        apis = [{key: Api(url, key) for key in limits} for url in urls]

        def start(n):
            body = {"input": f"Question {n}", "background": True, "max_output_tokens": OUTPUT}
            return apis[n % 2][keys[n]].create(**body)["id"]

        with ThreadPoolExecutor(8) as threads:
            ids = list(threads.map(start, range(runs)))
        wait_for(lambda: all(calls[n, 1] for n in range(runs) if keys[n] == "ample"), 300)
        kill(processes[0])
        killed.set()
        wait_for(lambda: not journal.unfinished("background", "true"), 300)  # with no request to prompt it
        responses = [apis[1][key].get(id) for key, id in zip(keys, ids, strict=True)]
        journals = [journal.events(id.removeprefix("resp_")) for id in ids]
        booked = Counter()
        for row in journal.spending.by_day(""):
            booked[row.key] += row.cost_usd

    assert {response["status"] for response in responses} == {"completed"}
    assert {r["stop_reason"] for r, key in zip(responses, keys, strict=True) if key == "ample"} == {
        "answered"
    }
    for n, stored in enumerate(journals):  # a call is made again only if it was in flight
        lost = sum(isinstance(e, events.Settled) and e.outcome == "unknown" for e in stored)
        assert sum(count - 1 for (run, _), count in calls.items() if run == n) <= lost <= (n % 2 == 0)
    spent = {key: sum(cost for n, cost in billed.items() if keys[n] == key) for key in limits}
    assert all(spent[key] <= booked[key] + 1e-9 <= limits[key] + 1e-9 for key in limits), (spent, booked)
    return {
        "finished": len(responses),
        "taken over": sum(any(isinstance(e, events.RunResumed) for e in stored) for stored in journals),
        "calls": calls.total(),
        "calls repeated": calls.total() - sum(map(bool, calls.values())),
        "cut short by a key's limit": sum(r["stop_reason"] == "max_cost" for r in responses),
        **{key: f"billed ${spent[key]:.3f}, booked ${booked[key]:.3f} of ${limits[key]:g}" for key in limits},
    }
