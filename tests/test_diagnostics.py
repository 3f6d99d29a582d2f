import pytest

from skel.diagnostics import nearest


@pytest.mark.parametrize(
    ("word", "meant"),
    [("replcias", "replicas"), ("kye", "key"), ("KEY", "key"), ("yek", None), ("", None)],
)
def test_the_nearest_word(word, meant):
    assert nearest(word, ["key", "replicas", "value"]) == meant
