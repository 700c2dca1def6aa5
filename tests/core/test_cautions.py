"""Warnings that `--strict` lets pass."""

import pytest

from support.conversations import graph_of, human, models, yaml_of
from support.processes import nextspeaker

PAY = {"kind": "function", "call": "bank:pay"}
WITH_TOOL = {"tools": "pay"}


def codes(speakers, **keys):
    return [warning.code for warning in graph_of(speakers, **keys).warnings]


@pytest.mark.parametrize(
    ("text", "warns"),
    [("On {Topic}.", True), ("{history}", True), ('{{topic}} {other} {"topic": 1}', False)],
)
def test_a_variable_in_single_braces(text, warns):
    assert (
        codes({"a": {"instructions": text}}, variables={"topic": ""}) == ["single_braces"] * warns
    )


@pytest.mark.parametrize("key", [{"description": "Pays"}, {"timeout": 60}])
@pytest.mark.parametrize(("call", "warns"), [("pay", True), ("bank:pay", False)])
def test_a_key_that_the_config_decides(key, call, warns):
    assert codes({"a": WITH_TOOL}, tools={"pay": {"call": call, **key}}) == ["ignored_key"] * warns


def test_single_braces_in_the_task():
    (warning,) = graph_of(models("a"), task="On {topic}.", variables={"topic": ""}).warnings
    assert (warning.message, warning.suggestion) == ("{topic} is not filled in", "write {{topic}}")


@pytest.mark.parametrize(("speaker", "warns"), [({}, True), (WITH_TOOL, False), (human(), False)])
def test_sets_with_no_way_to_set(speaker, warns):
    found = codes({"a": {**speaker, "sets": "n"}}, variables={"n": 0}, tools={"pay": "bank:pay"})
    assert ("nothing_sets" in found) == warns


@pytest.mark.parametrize(
    ("clerk", "target", "keys", "warns"),
    [
        ({}, PAY, {}, True),
        ({}, WITH_TOOL, {}, True),
        (human(), PAY, {}, True),
        ({}, PAY, {"routing": {"on_missing": "stop", "on_illegal": "random"}}, True),
        ({}, PAY, {"routing": {"on_missing": "select", "on_illegal": "stop"}}, True),
        ({}, WITH_TOOL, {"routing": {"on_missing": "select", "on_illegal": "stop"}}, False),
        ({}, PAY, {"routing": {"on_missing": ["manual", "random"], "on_illegal": "back"}}, False),
        ({}, PAY, {"rules": {"to": "pay", "through": "clerk"}}, False),
        ({}, PAY, {"transitions": {"clerk": "pay"}}, False),
        (human(require_next=True), PAY, {}, False),
        ({}, {}, {}, False),
    ],
)
def test_a_repair_step_that_can_run_code(clerk, target, keys, warns):
    keys = {"transitions": {"clerk": ["other", "pay"]}, "tools": {"pay": "bank:pay"}, **keys}
    assert (
        "repair_may_act" in codes({"clerk": clerk, "other": {}, "pay": target}, **keys)
    ) == warns


async def test_strict_prints_them_and_passes(tmp_path):
    speakers = {"a": {"instructions": "{n}", "sets": "n"}, "b": {}, "pay": PAY}
    (tmp_path / "g.yaml").write_text(yaml_of(speakers, variables={"n": 0}))
    result = await nextspeaker("check", "--strict", "g.yaml")
    assert (result.code, result.out.count("warning:")) == (0, 3)
