import codecs
import sys

import pytest

from nextspeaker import Graph, GraphError
from nextspeaker.api.hosting.graphs import plan_of
from support.conversations import EXAMPLE_GRAPHS, graph_of, models, yaml_of


def problems(yaml):
    with pytest.raises(GraphError) as raised:
        Graph.parse(yaml)
    return [problem for problem in raised.value.problems if problem.severity == "error"]


def edges(names, **keys):
    graph = graph_of(models(*names), **keys)
    return {source: " ".join(targets) for source, targets in plan_of(graph).edges.items()}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, {"a": "b c END", "b": "a c END", "c": "a b END"}),
        ({"transitions": {"a": "b"}}, {"a": "b END", "b": "END", "c": "END"}),
        ({"transitions": {"a": "b", "b": ["a", "END"]}}, {"a": "b", "b": "a END", "c": "END"}),
        ({"transitions": {"*": "a", "a": ["*", "END"]}}, {"a": "b c END", "b": "a", "c": "a"}),
        ({"transitions": {"a": ["a", "*"], "b": "END"}}, {"a": "a b c", "b": "END", "c": "END"}),
        ({"teams": {"t": ["a", "c"]}}, {"a": "c END", "b": "END", "c": "a END"}),
        ({"forbidden": {"*": "c", "a": "END"}}, {"a": "b", "b": "a END", "c": "a b END"}),
    ],
)
def test_edges(keys, expected):
    assert edges("abc", **keys) == expected


def test_names_stay_text():
    graph = Graph.parse("speakers: {no: , 007: , 1.0: , Night Nurse: , 审稿人: }\nstart: 007")
    assert graph.speakers == ("no", "007", "1.0", "Night Nurse", "审稿人")
    assert graph.start == "007"


def test_a_quoted_number_will_do():
    assert plan_of(graph_of(models("a"), limits={"max_turns": "7"})).limits.max_turns == 7


def test_every_problem_is_reported_at_once_with_its_line_and_a_way_out():
    found = problems(
        "speakers:\n"
        "  writer: {instrutions: Write.}\n"
        "  editor: {kind: scrpt}\n"
        "  writer: {}\n"
        "transitions:\n"
        "  writer: [editr]\n"
        "limits: {max_turns: many}\n"
        "task: About {{topic}}\n"
    )
    assert [(one.line, one.code, one.suggestion) for one in found] == [
        (2, "unknown_key", "did you mean 'instructions'?"),
        (3, "bad_value", "did you mean 'script'?"),
        (4, "duplicate_key", "merge the two"),
        (6, "unknown_speaker", "did you mean 'editor'?"),
        (7, "bad_value", "write a whole number"),
        (8, "unknown_variable", "there are none to choose from"),
    ]


@pytest.mark.parametrize(
    ("yaml", "line", "code"),
    [
        ("", 1, "empty"),
        ("# only a comment", 1, "empty"),
        ("- a", 1, "not_a_mapping"),
        ("name: x", 1, "missing_key"),
        ("speakers:\n\ta: {}", 2, "tab"),
        ("speakers:\n  a:\n    description: x\n\t\t\tinstructions: y", 4, "tab"),
        ("speakers: {a: }\ntransitions:\n  a: *", 3, "syntax"),
        ("speakers:\n  a: {instructions: 'open}", 2, "syntax"),
        ("speakers:\n  data_analyst:\n  Data Analyst:", 3, "duplicate_name"),
        ("speakers:\n  END:", 2, "reserved_name"),
        ("speakers:\n  terminate:", 2, "reserved_name"),
        (f"speakers:\n  {'x' * 65}:", 2, "bad_name"),
        ("speakers:\n  a: {kind: script}", 2, "missing_key"),
        ("speakers:\n  a: {replies: [x]}", 2, "wrong_kind"),
        ("speakers: {a: }\nstart: b", 2, "unknown_speaker"),
        ("speakers: {a: }\ntransitions:", 2, "bad_value"),
        ("speakers: {a: }\ntransitions: {END: a}", 2, "end_speaks"),
        ("speakers: {a: }\nrouting: {on_missing: [{fallback: b}]}", 2, "unknown_speaker"),
        ("speakers: {a: }\nrouting: {on_missing: [guess]}", 2, "bad_value"),
        ("speakers: {a: }\ntransitions: {a: {to: END, when: 'turns >'}}", 2, "bad_guard"),
        ("speakers: {a: }\ntransitions: {a: {to: END, when: turns}}", 2, "bad_guard"),
        ("speakers: {a: }\ntransitions: {a: {to: END, when: vars.x}}", 2, "unknown_variable"),
        ("speakers: {a: }\ntransitions: {a: {to: END, when: visits.b > 1}}", 2, "unknown_speaker"),
        ("speakers:\n  a: {sets: x}", 2, "unknown_variable"),
        ("speakers:\n  a: {tools: x}", 2, "unknown_tool"),
        ("speakers:\n  a: {timeout: 1h}", 2, "wrong_kind"),
        ("speakers:\n  a: {kind: human, timeout: soon}", 2, "bad_value"),
        ("speakers:\n  a: {kind: human, timeout: 1h, on_timeout: a}", 2, "no_edge"),
        ("speakers:\n  a: {kind: human, on_timeout: END}", 2, "missing_key"),
        ("speakers: {a: }\ntools: {t: {mcp: {}}}", 2, "bad_value"),
        ("speakers: {a: }\ntools: {two words: 'm:f'}", 2, "bad_name"),
        ("speakers: {a: }\nlimits: {max_cost: 1}", 2, "missing_key"),
        ("speakers: {a: }\ntask: !!python/name:os.getcwd ''", 2, "tag"),
    ],
)
def test_a_broken_file_names_the_cause(yaml, line, code):
    assert [(one.line, one.code) for one in problems(yaml)] == [(line, code)]


def alias_bomb():
    levels = [f"  v{n}: &v{n} [{', '.join([f'*v{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["speakers: {a: }", "variables:", "  v0: &v0 [boom]", *levels])


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: yaml_of(models("a"), task="x" * 2**20), "graph_bytes"),
        (alias_bomb, "graph_bytes"),
        (lambda: "variables: {v: " + "[" * 5000 + "]" * 5000 + "}", "graph_depth"),
        (lambda: yaml_of(models(*(f"s{n}" for n in range(1001)))), "speakers"),
        (lambda: yaml_of(models(*(f"s{n}" for n in range(400)))), "edges"),
        (lambda: yaml_of(models("a"), variables={"v": "x" * 70_000}), "variables_bytes"),
    ],
)
def test_a_refusal_for_size_names_the_limit(make, limit):
    assert f"input_limits.{limit}" in problems(make())[0].message


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n  ", "\n\xa0\xa0").encode(),
        lambda text: f"```yaml\n{text}```\n".encode(),
        lambda text: f"---\n# a comment\n{text}\n...\n".encode(),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, save):
    text = "name: café\nspeakers:\n  Zoë:\n    instructions: |\n      one\n      two\n"
    (tmp_path / "g.yaml").write_bytes(save(text))
    assert Graph.load("g.yaml").version == Graph.parse(text).version


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
)
@pytest.mark.parametrize(
    "words",
    ["é", "“So” – naïve™…", "½ ± €5 ©", "À bientôt, Größe", "A → B ≥ C", "审稿人 🧠", "Привет"],
)
def test_text_is_the_same_in_each_encoding_and_only_windows_1252_is_warned_of(
    tmp_path, encoding, words
):
    text = f"speakers:\n  a:\n    description: {words}\n".encode(encoding, "ignore").decode(
        encoding
    )
    (tmp_path / "graph.yaml").write_bytes(text.encode(encoding))
    graph = Graph.load("graph.yaml")
    assert graph.version == Graph.parse(text).version
    is_legacy = encoding == "cp1252" and not text.isascii()
    assert [(it.code, it.line) for it in graph.warnings] == [("encoding", 3)] * is_legacy


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_json_with_no_spaces_is_read_in_each_encoding(tmp_path, encoding):
    (tmp_path / "g.yaml").write_bytes('{"speakers":{"Zoë":{}}}'.encode(encoding))
    assert Graph.load("g.yaml").speakers == ("Zoë",)


def test_the_warning_points_at_the_line_that_is_not_utf_8(tmp_path):
    (tmp_path / "g.yaml").write_bytes("# café\nspeakers:\n".encode() + "  Zoë:\n".encode("cp1252"))
    assert [(it.code, it.line) for it in Graph.load("g.yaml").warnings] == [("encoding", 3)]


def test_a_file_that_is_broken_in_its_own_encoding_is_refused(tmp_path):
    (tmp_path / "g.yaml").write_bytes("speakers:\n  a:\n  b:\n".encode("utf-16")[:-1])
    with pytest.raises(GraphError, match=r"g\.yaml:1: this is not valid UTF-8, UTF-16"):
        Graph.load("g.yaml")


def test_the_version_follows_the_meaning():
    assert graph_of(models("a", "b")).version != graph_of(models("b", "a")).version


def test_a_missing_file_is_a_problem_like_any_other():
    with pytest.raises(GraphError, match=r"nope\.yaml: cannot read the file: no such file"):
        Graph.load("nope.yaml")


def test_loading_imports_nothing(tmp_path):
    (tmp_path / "never_imported.py").write_text("raise SystemExit")
    speaker = {"kind": "function", "call": "never_imported:speak"}
    (tmp_path / "g.yaml").write_text(yaml_of({"a": speaker}))
    Graph.load("g.yaml")
    assert "never_imported" not in sys.modules


@pytest.mark.parametrize("path", EXAMPLE_GRAPHS, ids=lambda path: path.stem)
def test_the_examples_load_without_warnings(path):
    assert Graph.load(path).warnings == ()
