"""What a pod asks of a node, and what a node offers, as the scheduler counts them."""

from collections.abc import Mapping

from skel.kube.fields import map_at, maps_at
from skel.kube.identity import Object
from skel.kube.quantity import parse_quantity

Amounts = dict[str, int]
"""Amounts by resource: millicores of `cpu`, and whole units, such as bytes, of the rest."""


def pod_requests(
    spec: Object, *, missing: Mapping[str, int] | None = None, pod_level: bool = True
) -> Amounts:
    """The effective requests of a pod spec. A limit stands in for a request that is absent.

    A container that names neither counts as asking for what `missing` gives. With `pod_level` off,
    `spec.resources` is left out. A quantity that is malformed or negative counts as absent.
    """
    assumed = {name: _to_thousandths(name, amount) for name, amount in (missing or {}).items()}
    total = _container_total(spec, assumed)
    if pod_level and (resources := map_at(spec, "resources")):
        requests, limits = (_thousandths(resources.get(part)) for part in ("requests", "limits"))
        if requests or limits:
            total |= limits | _container_total(spec, {}) | requests
    return _rounded(_sum(total, _thousandths(spec.get("overhead"))))


def node_allocatable(node: Object) -> Amounts:
    """What a Node offers. The API server fills in `allocatable` from `capacity`."""
    return amounts_of(map_at(node, "status", "allocatable") or map_at(node, "status", "capacity"))


def amounts_of(quantities: object) -> Amounts:
    """The amounts in a map from resources to quantities."""
    return _rounded(_thousandths(quantities))


def is_sidecar(init_container: Object) -> bool:
    return init_container.get("restartPolicy") == "Always"


def _container_total(spec: Object, assumed: dict[str, int]) -> dict[str, int]:
    """The most that the containers need at once: while running, or during any init container."""
    sidecars: dict[str, int] = {}
    peaks = []
    for container in maps_at(spec, "initContainers"):
        peaks.append(_sum(sidecars, _container_requests(container, assumed)))
        if is_sidecar(container):
            sidecars = peaks[-1]
    total = sidecars
    for container in maps_at(spec, "containers"):
        total = _sum(total, _container_requests(container, assumed))
    for peak in peaks:
        total = total | {name: max(amount, total.get(name, 0)) for name, amount in peak.items()}
    return total


def _container_requests(container: Object, assumed: dict[str, int]) -> dict[str, int]:
    resources = map_at(container, "resources")
    return assumed | _thousandths(resources.get("limits")) | _thousandths(resources.get("requests"))


def _thousandths(quantities: object) -> dict[str, int]:
    found = {}
    for name, value in quantities.items() if isinstance(quantities, dict) else ():
        quantity = parse_quantity(0 if value is None else value)
        if isinstance(name, str) and quantity is not None and (milli := quantity.milli) >= 0:
            found[name] = milli
    return found


def _sum(left: dict[str, int], right: dict[str, int]) -> dict[str, int]:
    return left | {name: left.get(name, 0) + amount for name, amount in right.items()}


def _to_thousandths(name: str, amount: int) -> int:
    return amount if name == "cpu" else amount * 1000


def _rounded(thousandths: dict[str, int]) -> Amounts:
    return {name: n if name == "cpu" else -(-n // 1000) for name, n in thousandths.items()}
