"""kazoo behind the line protocol that the Rust crate `peers` documents."""

import os
import posixpath
import queue
import sys
import threading
from pathlib import Path

from kazoo.recipe.lock import Lock

from client import CuratorNamedLock, connect, open_lock
from workload import Workload


class Peer:
    """Runs commands on one session."""

    def __init__(self, hosts: str, namespace: str) -> None:
        self.client = connect(hosts)
        self.root = posixpath.join("/", namespace).rstrip("/")
        self.locks: dict[str, Lock] = {}

    def lock(self, path: str) -> Lock:
        """Return the one lock object for a path."""
        if path not in self.locks:
            self.locks[path] = open_lock(self.client, self.root + path)
        return self.locks[path]

    def run(self, line: str) -> str:
        """Return the answer to one line of input."""
        match line.split(" ", 4):
            case ["mutex", "rename-nodes", path]:
                self.locks[path] = open_lock(self.client, self.root + path, CuratorNamedLock)
            case ["mutex", "acquire", path]:
                self.lock(path).acquire()
            case ["mutex", "release", path]:
                if not self.lock(path).release():
                    raise RuntimeError(f"not held: {path}")
            case ["mutex", "update", path, times, counter]:
                update(self.lock(path), int(times), Path(counter))
            case ["workload", "run", path, *settings]:
                return Workload(path, " ".join(settings)).run()
            case _:
                raise ValueError(f"unknown command: {line}")
        return ""


def update(lock: Lock, times: int, counter: Path) -> None:
    """Add one to the number in a file, `times` times."""
    for _ in range(times):
        with lock:
            counter.write_text(str(int(counter.read_text()) + 1))


def read_until_parent_goes(lines: queue.SimpleQueue[str]) -> None:
    """End the process at the end of input, even while a command blocks."""
    for line in sys.stdin:
        lines.put(line.rstrip("\n"))
    os._exit(0)


def main() -> None:
    """Connect, then answer commands."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=read_until_parent_goes, args=[lines], daemon=True).start()
    peer = Peer(sys.argv[1], sys.argv[2])
    print("ok ", flush=True)
    while True:
        try:
            print("ok", peer.run(lines.get()), flush=True)
        except Exception as error:
            print("error", repr(error), flush=True)


if __name__ == "__main__":
    main()
