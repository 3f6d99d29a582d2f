"""The options that name a cluster, for every command that talks to one."""

from typing import TYPE_CHECKING, Annotated

import typer

from skel.diagnostics import UsageError

if TYPE_CHECKING:
    from skel.live.client import Client

Context = Annotated[
    str | None,
    typer.Option(
        "--context",
        metavar="NAME",
        help="The kubeconfig context of the cluster. There is no default.",
        rich_help_panel="Cluster",
    ),
]
Kubeconfig = Annotated[
    str | None,
    typer.Option(
        "--kubeconfig",
        metavar="FILE",
        help="Where to find that context, if not where kubectl looks.",
        rich_help_panel="Cluster",
    ),
]


def require_context(purpose: str, context: str | None) -> str:
    if not context:
        hint = "skel never picks a cluster by itself; `kubectl config get-contexts` lists yours"
        raise UsageError(f"{purpose} needs --context NAME", hint=hint)
    return context


def client_for(
    purpose: str, context: str | None, kubeconfig: str | None, *, read_only: bool = False
) -> "Client":
    from skel.live import require_extra

    context = require_context(purpose, context)
    require_extra(purpose)
    from skel.live.client import connect

    return connect(context, kubeconfig, read_only=read_only)
