"""Follows kinds on an API server: list, watch, resume, and list again when that is needed."""

import queue
import threading
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

import msgspec
import urllib3

from skel.kube.identity import Object
from skel.live.client import ApiError, Client, ClusterError, Resource, refusal

_WATCH_SECONDS = 120
_BACKLOG = 2000


class News(Enum):
    LIST_BEGINS = auto()
    PRESENT = auto()
    LIST_ENDS = auto()
    """What has not been PRESENT since LIST_BEGINS is gone."""
    GONE = auto()
    TROUBLE = auto()
    """The kind cannot be followed for now. Told once for each outage."""


class Notice(NamedTuple):
    resource: Resource
    news: News
    obj: Object
    error: Exception | None = None


class Subject(NamedTuple):
    """What to follow. `selectors` are the query's `labelSelector` and `fieldSelector`."""

    resource: Resource
    metadata_only: bool = False
    selectors: tuple[tuple[str, str], ...] = ()


def listing(client: Client, subject: Subject) -> Iterator[Notice]:
    """A whole list. The last notice's object holds the `resourceVersion` to watch from."""
    resource, version = subject.resource, ""
    yield Notice(resource, News.LIST_BEGINS, {})
    query = dict(subject.selectors)
    for page in client.pages(resource, metadata_only=subject.metadata_only, **query):
        version = page.version
        for item in page.items:
            yield Notice(resource, News.PRESENT, item)
    yield Notice(resource, News.LIST_ENDS, {"resourceVersion": version})


class Watcher:
    """A thread for each subject, and one bounded queue of their notices, in order for each."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._notices: queue.Queue[Notice] = queue.Queue(_BACKLOG)
        self._closed = threading.Event()
        self._streams: dict[Resource, urllib3.BaseHTTPResponse] = {}

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        for stream in list(self._streams.values()):
            with suppress(OSError, ValueError, RuntimeError):  # it has just ended by itself
                stream.shutdown()

    def follow(self, subject: Subject) -> None:
        threading.Thread(target=self._follow, args=[subject], daemon=True).start()

    def next(self, timeout: float) -> Notice | None:
        try:
            return self._notices.get(timeout=max(timeout, 0))
        except queue.Empty:
            return None

    def _follow(self, subject: Subject) -> None:
        version, delay = "", 0.0
        while not self._closed.wait(delay):
            try:
                for notice, reached in self._changes(subject, version):
                    version, delay = reached, 0.0
                    if notice and not self._tell(notice):
                        return
                delay = 0.05
            except Exception as error:
                forgotten = isinstance(error, ApiError) and error.status in (410, 504)
                if forgotten:
                    version = ""
                elif delay < 0.2:
                    self._tell(Notice(subject.resource, News.TROUBLE, {}, error))
                delay = 0.05 if forgotten and delay < 0.05 else min(max(delay * 2, 0.2), 3.0)

    def _changes(self, subject: Subject, version: str) -> Iterator[tuple[Notice | None, str]]:
        """Notices until the watch ends, each with the version from which to go on after it."""
        resource = subject.resource
        if not version:
            for notice in listing(self._client, subject):
                if notice.news is News.LIST_ENDS:
                    version = notice.obj["resourceVersion"]
                yield notice, version
        stream = self._streams[resource] = self._client.watch(
            resource, version, _WATCH_SECONDS, subject.metadata_only, **dict(subject.selectors)
        )
        try:
            if self._closed.is_set():
                return
            for line in _lines(stream):
                change = msgspec.json.decode(line, type=dict[str, Any])
                obj = change["object"]
                if change["type"] == "ERROR":
                    raise refusal(obj.get("code", 500), msgspec.json.encode(obj))
                obj |= {"apiVersion": resource.api_version, "kind": resource.kind}
                news = News.GONE if change["type"] == "DELETED" else News.PRESENT
                told = None if change["type"] == "BOOKMARK" else Notice(resource, news, obj)
                yield told, obj["metadata"]["resourceVersion"]
        except (urllib3.exceptions.HTTPError, msgspec.DecodeError):
            raise ClusterError(f"the connection to {self._client.url} broke") from None
        finally:
            stream.close()

    def _tell(self, notice: Notice) -> bool:
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._notices.put(notice, timeout=0.2)
                return True
        return False


def _lines(stream: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    """Each line as soon as it has come, also through a proxy that does not send chunks."""
    rest = b""
    while data := stream.read1(1 << 16):
        *whole, rest = (rest + data).split(b"\n")
        yield from filter(None, whole)
