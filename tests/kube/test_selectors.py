import pytest

from skel.kube.selectors import label_selector


def expression(operator, *values, key="size"):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ({}, True),
        (None, False),
        ({"matchExpressions": "size"}, False),
        ({"matchLabels": {"size": "8"}}, True),
        ({"matchLabels": {"size": "8"}, **expression("Exists", key="other")}, False),
        (expression("In", "4", "8"), True),
        (expression("NotIn", "8"), False),
        (expression("NotIn", "8", key="other"), True),
        (expression("DoesNotExist"), False),
        (expression("Gt", "10"), False),
        (expression("Lt", "10"), True),
        (expression("Lt", "ten"), False),
        (expression("Near", "8"), False),
    ],
)
def test_a_selector_matches_as_in_kubernetes(selector, matches):
    assert label_selector(selector).matches({"size": "8"}) is matches
