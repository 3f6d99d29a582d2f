import json

import pytest

from tests.support import run_skel

POD = "{apiVersion: v1, kind: Pod, metadata: {name: a}, size: %s}"
FILE = f"""\
# The first test.
script: double.skel
input: [{POD % 2}]
expected:
# an outdated expectation
- {POD % 4.0}

# Stays where it is.
name: doubles
---
script: modify(size = 1 / 0);
input: [{POD % 2}]
error: division by zero
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "double.skel").write_text("modify(size = size * 2);")
    (tmp_path / "a.test.yaml").write_text(FILE)
    return tmp_path / "a.test.yaml"


def test_a_failure_shows_the_field_and_types_count(path):
    said = run_skel("test", path.parent, check=1).stdout
    assert "a.test.yaml:2 doubles" in said and "~ size: 4.0 -> 4" in said
    report = json.loads(run_skel("test", path, "--format", "json", check=1).stdout)
    assert report["summary"] == {"passed": 1, "failed": 1, "updated": 0}


def test_update_rewrites_only_the_expectation(path):
    assert "1 updated" in run_skel("test", path, "--update", check=0).stdout
    before, after = FILE.split(f"# an outdated expectation\n- {POD % 4.0}\n")
    assert path.read_text().startswith(before) and path.read_text().endswith("  size: 4\n" + after)
    run_skel("test", path, check=0)


def test_update_does_not_accept_a_broken_script(path):
    (path.parent / "double.skel").write_text("modify(")
    assert "never closed" in run_skel("test", path, "--update", check=1).stdout
    assert path.read_text() == FILE


def test_a_misspelt_key_is_an_error(path):
    path.write_text(FILE.replace("expected:", "expect:"))
    assert "did you mean `expected`?" in run_skel("test", path, check=2).stderr
