"""How this peer configures kazoo."""

from kazoo.client import KazooClient
from kazoo.recipe.lock import Lock


class CuratorNamedLock(Lock):  # type: ignore[misc]  # kazoo has no annotations
    """A lock whose nodes Curator and go-zookeeper recognise too."""

    _NODE_NAME = "-lock-"


def connect(hosts: str) -> KazooClient:
    """Open a session with the timeout that Curator asks for."""
    client = KazooClient(hosts, timeout=60)
    client.start(timeout=60)
    return client


def open_lock(client: KazooClient, path: str, kind: type[Lock] = Lock) -> Lock:
    """Make a lock that also waits for nodes named as Curator names them."""
    return kind(client, path, extra_lock_patterns=["-lock-"])
