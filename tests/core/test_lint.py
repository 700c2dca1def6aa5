import jsonschema
import pytest
import yaml

from nextspeaker.authoring.schema import graph_schema
from support.conversations import EXAMPLE_GRAPHS, graph_of, models


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"transitions": {"a": "b"}}, "isolated_speaker"),
        ({"transitions": {"a": "b", "c": "a"}}, "unreachable_speaker"),
        ({"transitions": {"a": ["b", "c", "B"]}}, "duplicate_edge"),
        ({"transitions": {"a": ["b", "END"], "b": "c", "c": "b"}}, "no_exit"),
        ({"transitions": {"a": ["b", "c"], "b": "END"}}, "dead_end"),
        ({"forbidden": {"c": ["*", "END"]}}, "dead_end"),
        ({"tools": {"t": "m:f"}}, "unused_tool"),
        (
            {
                "transitions": {"a": "b", "b": "c"},
                "rules": {"to": "c", "through": "b"},
                "routing": {"hints": False},
            },
            "mute_gate",
        ),
    ],
)
def test_a_warning(keys, expected):
    (warning,) = graph_of(models(*"abc"), **keys).warnings
    assert (warning.code, bool(warning.suggestion)) == (expected, True)


@pytest.mark.parametrize(
    ("instructions", "wanted"),
    [
        ("When done, write NEXT: night_nurse.", "'Night Nurse'"),
        ("Be brief. Then hand off to the Night Nurse, please.", "'Night Nurse'"),
        ('Finish with "TERMINATE".', "'END'"),
        ("End with **NEXT: Night**", None),
        ("Never hand off to Night Nurse.", None),
        ("Night Nurse is asleep. Hand off to whoever is awake.", None),
    ],
)
def test_instructions_that_cannot_be_obeyed(instructions, wanted):
    graph = graph_of(
        {"a": {"instructions": instructions}, **models("Night", "Night Nurse")},
        transitions={"a": "Night", "Night": "Night Nurse", "Night Nurse": "END"},
    )
    expected = [f"'a' is told to name {wanted}, but has no such edge"] if wanted else []
    assert [warning.message for warning in graph.warnings] == expected


@pytest.mark.parametrize("path", EXAMPLE_GRAPHS, ids=lambda path: path.stem)
def test_the_schema_takes_the_examples(path):
    jsonschema.validate(yaml.safe_load(path.read_text()), graph_schema())


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("speakers: {a: , b: {model: m, memory: full, audience: a}}", True),
        ("speakers: {a: }\ntransitions: {a: }\nrules: [{from: a, to: END, through: a}]", True),
        ("speakers: {a: }\nrouting: {on_missing: [back, {fallback: a}]}", True),
        ("speakers: {a: {kind: robot}}", False),
        ("speakers: {a: {instrutions: x}}", False),
        ("speakers: {a: }\nmemory: lots", False),
        ("speakers: {a: }\nlimits: {max_turns: 0}", False),
        ("task: x", False),
    ],
)
def test_the_schema_tells_right_from_wrong(text, valid):
    assert jsonschema.Draft202012Validator(graph_schema()).is_valid(yaml.safe_load(text)) == valid
