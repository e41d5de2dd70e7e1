"""A benchmark of the mutex, with a thread for each task."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from kazoo.client import KazooClient

from client import connect, open_lock

# A sleep overshoots, so the end of a hold is spent spinning.
SPIN_NANOS = 200_000

Cycle = tuple[int, int, int, int, int, int, int]


class Workload:
    """Runs once, and records every cycle."""

    def __init__(self, path: str, arguments: str) -> None:
        settings = dict(setting.split("=", 1) for setting in arguments.split())
        if settings["recipe"] != "mutex" or settings["nested"] != "0":
            raise ValueError("this peer has only a mutex, which is not reentrant")
        self.path = path
        self.hosts = settings["connect"]
        self.crowds = [int(crowd) for crowd in settings["tasks"].split(",")]
        self.fresh = settings["fresh"] == "1"
        self.length = int(settings["millis"]) * 1_000_000
        self.hold = int(settings["hold_micros"]) * 1_000
        self.fresh_locks = itertools.count()
        self.start = threading.Barrier(sum(self.crowds))

    def run(self) -> str:
        """Return the history of all tasks."""
        with ExitStack() as cleanup:
            clients = [connect(self.hosts) for _ in self.crowds]
            for client in clients:
                cleanup.callback(client.close)
                cleanup.callback(client.stop)
            with ThreadPoolExecutor(sum(self.crowds)) as threads:
                tasks = [
                    threads.submit(self.work, clients[index], index)
                    for index, crowd in enumerate(self.crowds)
                    for _ in range(crowd)
                ]
        return " ".join(",".join(map(str, cycle)) for task in tasks for cycle in task.result())

    def work(self, client: KazooClient, index: int) -> list[Cycle]:
        """Take and release locks until the time is up."""
        history: list[Cycle] = []
        self.start.wait()
        deadline = time.monotonic_ns() + self.length
        while not history or time.monotonic_ns() < deadline:
            number = next(self.fresh_locks) if self.fresh else 0
            if self.fresh or not history:
                lock = open_lock(client, f"{self.path}/{number}")
            asked = time.monotonic_ns()
            with lock:
                granted = time.monotonic_ns()
                released = wait_until(granted + self.hold)
            history.append((index, number, 0, asked, granted, released, 0))
        return history


def wait_until(until: int) -> int:
    """Return the time once it has reached `until`."""
    while (now := time.monotonic_ns()) < until:
        if until - now > SPIN_NANOS:
            time.sleep((until - now - SPIN_NANOS) / 1e9)
    return now
