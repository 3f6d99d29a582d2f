"""A small trace, and a way to run lines in the REPL without starting a process."""

import io
from contextlib import closing, redirect_stderr, redirect_stdout
from typing import NamedTuple

from skel.cli.repl_commands import EXTRA_COMMANDS
from skel.repl.console import PipedConsole
from skel.repl.session import Session
from skel.repl.shell import Shell, commands_with
from tests.support import event, obj, save_trace, trace_of


def pod_spec(image, cpu="500m"):
    resources = {"requests": {"cpu": cpu, "memory": "1Gi"}}
    return {"containers": [{"name": "app", "image": image, "resources": resources}]}


def deployment(name, replicas, namespace="shop"):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(f"{name}:1")}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    meta = {"labels": {"example.com/team": "blue"}}
    return obj("Deployment", name, namespace, meta=meta, spec=spec)


def owned_by(kind, name, api_version="apps/v1"):
    return {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name}]}


def shop():
    pod = obj("Pod", "web-1", meta=owned_by("Deployment", "web"), spec=pod_spec("web:1"))
    job = obj(
        "Pod", "render", "studio", spec=pod_spec("render:4", "2"), status={"phase": "Running"}
    )
    return trace_of(
        event(0, [deployment("cart", 1)]),
        event(60, [deployment("web", 2), pod]),
        event(300, [deployment("web", 6), job]),
        event(600, deleted=[obj("Pod", "render", "studio")]),
    )


def save_shop(folder, name="shop.mp"):
    return save_trace(folder / name, shop())


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def run_lines(trace, *lines):
    """A line may be a function, which is called when its turn comes."""

    class Feed(io.RawIOBase):
        def __init__(self):
            self.left = list(lines)

        def read(self, size=-1):
            while self.left and callable(self.left[0]):
                self.left.pop(0)()
            line = self.left.pop(0) if self.left else b""
            return line if isinstance(line, bytes) else f"{line}\n".encode()

    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), closing(Session()) as session:
        if trace:
            session.open(str(trace))
        code = Shell(session, PipedConsole(Feed()), commands_with(EXTRA_COMMANDS)).run()
    assert "bug in skel" not in err.getvalue(), err.getvalue()
    return Ran(code, out.getvalue(), err.getvalue())


def rows(text):
    return [line.split() for line in text.splitlines()]
