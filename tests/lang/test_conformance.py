"""The language, tested by data: a script, a trace, and what must come out.

A case with origin `simkube-2.7` holds what SimKube's own engine gave; one with origin `spec` is
model-labelled.
"""

import hashlib
import json
from pathlib import Path

import pytest

import skel
from tests.support import real_data

CASES = json.loads(Path(__file__).with_name("conformance.json").read_text())
ERRORS = {"script": skel.ScriptError, "run": skel.RunError, "assert": skel.PolicyError}


def canonical(value):
    """Text in which 1, 1.0 and true differ, and key order does not."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def run(case, folder):
    for name, text in case.get("files", {}).items():
        (folder / name).write_text(text)
    source = folder / "in.json"
    if isinstance(case["trace"], str):
        source = real_data(f"traces/{case['trace']}")
    else:
        empty = {"version": 2, "config": {"trackedObjects": {}}, "index": {}, "pod_lifecycles": []}
        source.write_text(json.dumps(empty | case["trace"]))
    script = skel.compile_script(case["script"], case.get("set"), folder)
    skel.apply(script, source, folder / "out")
    return skel.open_trace(folder / "out")


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case, tmp_path):
    expect = case["expect"]
    if "error" in expect:
        with pytest.raises(ERRORS[expect["error"]]) as caught:
            run(case, tmp_path)
        assert caught.value.diagnostic.span is not None
        assert not (tmp_path / "out").exists()
        return
    with run(case, tmp_path) as trace:
        events = [
            {"ts": each.ts, "applied_objs": each.applied, "deleted_objs": each.deleted}
            for each in trace.events()
        ]
        filled = [each for each in events if each["applied_objs"] or each["deleted_objs"]]
        found = {
            "events": filled,
            "events_sha256": hashlib.sha256(canonical(filled).encode()).hexdigest(),
            "timestamps": [each["ts"] for each in events],
            "index": {gvk: sorted(names) for gvk, names in trace.index().items()},
            "lifecycles": sorted({(each.gvk, each.name) for each in trace.lifecycles()}),
        }
    for key, wanted in expect.items():
        assert canonical(found[key]) == canonical(wanted), key
