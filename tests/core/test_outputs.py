"""`output` and `output_schema` in a graph file, their strict form, and instruction files."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from nextspeaker import Graph, GraphError
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.authoring.schema import graph_schema
from nextspeaker.base.strict_schemas import strict


def problem_in(speaker, rest=""):
    with pytest.raises(GraphError) as error:
        Graph.parse(f"speakers:\n  b:\n  a:\n    {speaker}\n{rest}")
    [problem] = [it for it in error.value.problems if it.severity == "error"]
    return problem


def test_the_short_form():
    text = "speakers:\n  a:\n    output: {ok: bool, v: [yes, no], n: [1, 2], tags: list of strings}"
    assert plan_of(Graph.parse(text)).speakers["a"].output.fields == {
        "ok": {"type": "boolean"},
        "v": {"type": "string", "enum": ["yes", "no"]},
        "n": {"type": "integer", "enum": [1, 2]},
        "tags": {"type": "array", "items": {"type": "string"}},
    }


def fields(text):
    return f"output_schema:\n      type: object\n      properties:\n        {text}"


DOUBLING = ", ".join(
    f'd{n}: {{anyOf: [{{$ref: "#/$defs/d{n + 1}"}}, {{$ref: "#/$defs/d{n + 1}"}}]}}'
    for n in range(15)
)


@pytest.mark.parametrize(
    ("speaker", "line", "words"),
    [
        ("output:\n      a: string\n      b: bolean", 6, "'bolean' is not a type"),
        ("output:\n      a: string\n      next: string", 6, "'next' is the engine's"),
        ("output: {}", 4, "no fields"),
        ("output: {a: []}", 4, "not a type"),
        ("output: " + "{a: " * 11 + "string" + "}" * 11, 4, "deeper than 10"),
        ("output_schema: {type: array}", 4, "must be an object"),
        ("output_retries: 1", 4, "has no output"),
        (fields("a: {type: strng}"), 7, "no valid JSON Schema"),
        (fields("a: {type: string, pattern: '('}"), 7, "no valid JSON Schema"),
        (fields("a: {$ref: 'http://127.0.0.1:1/a.json'}"), 7, "none is fetched"),
        (fields("a: {$ref: 'a.json'}"), 7, "none is fetched"),
        (fields("a: {$ref: '#/$defs/gone'}"), 7, "names nothing"),
        (
            f"output_schema: {{type: object, $defs: {{{DOUBLING}, d15: {{type: string}}}}}}",
            4,
            "parts",
        ),
        ("sets: n\n    output:\n      n: string", 6, "another type than the variable"),
    ],
)
def test_a_bad_schema_is_a_load_error_with_its_line(speaker, line, words):
    problem = problem_in(speaker, "variables: {n: 0}")
    assert (problem.code, problem.line) == ("bad_schema", line)
    assert words in str(problem)


@pytest.mark.parametrize(
    ("speaker", "words"),
    [
        ("output: {okay: boolean}", "unknown field 'oky'; did you mean 'okay'"),
        ("", "has no output"),
    ],
)
def test_a_guard_cannot_read_a_field_that_the_schema_lacks(speaker, words):
    problem = problem_in(speaker, "transitions:\n  b: a\n  a: [{to: b, when: data.oky}]")
    assert (problem.line, words in str(problem)) == (7, True)


def test_the_strict_form_is_closed_and_has_every_field_required():
    item = {"type": "object", "properties": {"n": {"type": "integer", "default": 1, "minimum": 0}}}
    schema = {
        "type": "object",
        "$defs": {"item": item},
        "properties": {
            "one": {"$ref": "#/$defs/item", "description": "x"},
            "kind": {"oneOf": [{"const": "a"}, {"type": "string", "format": "uri"}]},
        },
        "required": ["one"],
    }
    closed = {"additionalProperties": False}
    null = {"type": "null"}
    assert strict(schema) == {
        "type": "object",
        "$defs": {
            "item": {
                "type": "object",
                "properties": {"n": {"anyOf": [{"type": "integer", "minimum": 0}, null]}},
                "required": ["n"],
                **closed,
            }
        },
        "properties": {
            "one": {"$ref": "#/$defs/item"},
            "kind": {
                "anyOf": [{"anyOf": [{"const": "a", "type": "string"}, {"type": "string"}]}, null]
            },
        },
        "required": ["one", "kind"],
        **closed,
    }


@pytest.mark.parametrize(
    "field",
    [{"type": "object"}, {}, {"type": "array"}, {"allOf": [{}]}, {"$ref": "#/properties/b"}],
)
def test_a_schema_that_strict_mode_would_narrow_has_no_strict_form(field):
    assert strict({"type": "object", "properties": {"a": field}}) is None


WITH_FILE = "speakers:\n  a:\n    instructions:\n      - {file: tone.md}\n      - Judge {{n}}.\n"


def with_tone(data, encoding="utf-8"):
    (folder := Path("desk")).mkdir(exist_ok=True)
    (folder / "tone.md").write_bytes(data.encode(encoding))
    (folder / "g.yaml").write_text(WITH_FILE + "variables: {n: 0}")
    return Graph.load(folder / "g.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_instruction_file_is_part_of_the_version_however_it_was_saved(encoding):
    clean, saved = with_tone("Be café\nkind.\n"), with_tone("Be café\r\nkind.", encoding)
    assert plan_of(saved).speakers["a"].instructions == "Be café\nkind.\n\nJudge {{n}}."
    assert clean.version == saved.version != with_tone("Be rude.").version
    assert jsonschema.Draft202012Validator(graph_schema()).is_valid(yaml.safe_load(WITH_FILE))


@pytest.mark.parametrize(
    ("text", "words"),
    [("x" * (2**20 + 1), "graph_bytes"), ("{{gone}}", "unknown variable")],
    ids=["long", "placeholder"],
)
def test_an_instruction_file_is_checked_as_instructions_are(text, words):
    with pytest.raises(GraphError, match=words):
        with_tone(text)


def test_a_missing_instruction_file_is_named_with_its_line():
    problem = problem_in("instructions:\n      - Hi.\n      - {file: gone.md}")
    assert (problem.line, problem.code, "'gone.md'" in problem.message) == (6, "unreadable", True)


@pytest.mark.parametrize("written", ["{file: secret.md}", "[Hi., {file: secret.md}]"])
async def test_a_graph_that_is_sent_cannot_name_a_file(engine, written):
    Path("secret.md").write_text("Secret.")
    with pytest.raises(GraphError, match="cannot name a file"):
        await engine.put_graph(f"name: g\nspeakers:\n  a: {{instructions: {written}}}")
