"""Writes skel/kube/schema/index.json from the OpenAPI documents of a real API server.

Usage: python -m tests.kube.make_schema     (with etcd and kube-apiserver on PATH)
"""

import json

from skel.kube.schema import INDEX_FILE
from skel.live.control_plane import control_plane

SCALARS = {
    "Quantity": "quantity",
    "IntOrString": "intorstring",
    "Time": "string",
    "MicroTime": "string",
    "JSONSchemaProps": "any",  # the one type that contains itself
}


def build_index(get):
    """`get(path)` gives the server's answer as bytes."""

    def fetch(path):
        return json.loads(get(path))

    schemas, scopes = {}, {}
    for path in fetch("/openapi/v3")["paths"]:
        if path == "api/v1" or (path.startswith("apis/") and path.count("/") == 2):
            schemas |= fetch(f"/openapi/v3/{path}")["components"]["schemas"]
            listing = fetch(f"/{path}")
            for resource in listing["resources"]:
                if "/" not in resource["name"] and "list" in resource["verbs"]:
                    scopes[f"{listing['groupVersion']}.{resource['kind']}"] = resource["namespaced"]
    types, enums = {}, {}

    def describe(schema, place):
        reference = schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref")
        if reference:
            return named(reference.rpartition("/")[2])
        if "enum" in schema:
            enums[place] = schema["enum"]
        match schema.get("type"):
            case "array":
                return f"[{describe(schema['items'], place)}]"
            case "object" if "additionalProperties" in schema:
                return f"{{{describe(schema['additionalProperties'], place)}}}"
            case "integer":
                return schema["format"]
            case "string" | "number" | "boolean" as scalar:
                return scalar
        return "any"

    def named(full_name):
        group, version, kind = full_name.split(".")[-3:]
        fields = schemas[full_name].get("properties")
        if kind in SCALARS or not fields:
            return SCALARS.get(kind, "any")
        name = f"{group}.{version}.{kind}"
        if name not in types:
            types[name] = {}
            for field, schema in fields.items():
                types[name][field] = describe(schema, f"{name}.{field}")
        return name

    kinds = {}
    for full_name, schema in schemas.items():
        for each in schema.get("x-kubernetes-group-version-kind", ()):
            gvk = f"{each['group']}/{each['version']}.{each['kind']}".removeprefix("/")
            if gvk in scopes:
                kinds[gvk] = {"type": named(full_name), "namespaced": scopes[gvk]}
    version = fetch("/version")
    head = {"format": 1, "kubernetes": f"{version['major']}.{version['minor']}"}
    return {**head, "kinds": kinds, "types": types, "enums": enums}


def index_text(index):
    """JSON with one entry a line, so that a new Kubernetes version makes a readable diff."""

    def compact(value):
        return json.dumps(value, separators=(",", ":"), sort_keys=True)

    def part(value):
        if not isinstance(value, dict):
            return compact(value)
        lines = (f"{compact(key)}:{compact(value[key])}" for key in sorted(value))
        return "{\n" + ",\n".join(lines) + "\n}"

    return "{\n" + ",\n".join(f'"{key}":{part(value)}' for key, value in index.items()) + "\n}\n"


if __name__ == "__main__":
    with control_plane() as plane:
        INDEX_FILE.write_text(index_text(build_index(plane.get)))
