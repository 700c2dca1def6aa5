"""What is wrong with a remote speaker or an HTTP tool is found when its graph is loaded."""

import pytest

from nextspeaker import Graph, GraphError, InvalidInputError
from nextspeaker.api.hosting.graphs import diagram_of, dot, mermaid, plan_of
from nextspeaker.authoring.config.file import ConfigFile
from nextspeaker.authoring.config.schema import engine_config
from support.conversations import graph_of, human

URL = "http://127.0.0.1:1"


def problem_in(yaml):
    with pytest.raises(GraphError) as raised:
        Graph.parse(yaml)
    [problem] = [it for it in raised.value.problems if it.severity == "error"]
    assert "hunter2" not in str(problem)
    assert problem.suggestion
    return problem


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("kind: remote", "has no address"),
        (f"kind: remote, url: '{URL}', grpc: 'localhost:1'", "has 'url' and 'grpc'"),
        ("kind: remote, url: 'localhost:1'", "not a web address"),
        ("kind: remote, a2a: 'localhost:1'", "`a2a` is not a web address"),
        ("kind: remote, a2a: 'http://me:hunter2@localhost'", "a user or a password"),
        (f"kind: remote, url: '{URL}', a2a: '{URL}'", "has 'url' and 'a2a'"),
        (f"kind: remote, a2a: '{URL}', routing: {{hints: true}}", "never read for hints"),
        ("kind: remote, url: 'http://me:hunter2@localhost'", "a user or a password"),
        (f"kind: remote, url: '{URL}/{{n}}'", "nothing fills a placeholder"),
        (f"kind: remote, url: '{URL}', tls: true", "`tls` is for `grpc`"),
        (f"kind: remote, url: '{URL}', api_key_env: sk-hunter2", "not the name of"),
        (f"kind: remote, url: '{URL}', memory: summary", "only a model"),
        (f"kind: remote, grpc: '{URL}'", "not HOST:PORT"),
        ("kind: remote, grpc: 'localhost:70000'", "not HOST:PORT"),
        ("kind: remote, call: 'shop:pay'", "does not name a remote"),
        ("kind: remote, call: pay, api_key_env: KEY", "has its 'api_key_env' there"),
        (f"url: '{URL}'", "of kind llm, which has no 'url'"),
    ],
)
def test_a_speakers_errors(keys, words):
    problem = problem_in(f"name: g\nspeakers:\n  r: {{{keys}}}")
    assert (words in problem.message, problem.line) == (True, 3), problem


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://{n}/orders", "only in the URL's path"),
        ("http://localhost{n}", "only in the URL's path"),
        ("http://localhost:{n}/", "only in the URL's path"),
        ("{n}://localhost/", "only in the URL's path"),
        ("{n}", "only in the URL's path"),
        (URL + "/?{n}=1", "only in the URL's path"),
        (URL + "/{{n}}", "only in the URL's path"),
        (URL + "/{m}", "unknown parameter 'm'"),
        (URL + "/${n}", "the $ before"),
        (URL + "/?N=1", "would override"),
        (URL + "/#{n}", "holds a space, a #"),
        ("http://me:hunter2@localhost/{n}", "a user or a password"),
    ],
)
def test_a_tools_url_errors(url, words):
    tool = f"    parameters: {{n: string}}\n    http:\n      url: '{url}'"
    problem = problem_in(f"name: g\nspeakers: {{a: {{tools: t}}}}\ntools:\n  t:\n{tool}")
    assert (words in problem.message, problem.line) == (True, 7), problem


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"call": "shop:find"}, "is not defined once"),
        ({"http": None, "call": "shop:find", "parameters": {}}, "only a tool with `http`"),
        ({"parameters": {"n": "strng"}}, "use parameters_schema"),
        ({"parameters": {"n": "string"}, "parameters_schema": {}}, "there are both"),
        ({"parameters_schema": {"type": "array"}}, "must be an object"),
        ({"parameters_schema": {"properties": {"n": {}}}}, "lets a model leave out"),
        ({"http": {"url": URL, "method": "FETCH"}}, "FETCH"),
    ],
)
def test_a_tools_other_errors(keys, words):
    with pytest.raises(GraphError, match=words):
        graph_of({"a": {"tools": "t"}}, tools={"t": {"http": {"url": URL + "/{n}"}, **keys}})


@pytest.mark.parametrize(
    ("method", "url", "is_the_same"),
    [
        ("POST", "http://localhost/orders/{n}/refund?do=pay", True),
        ("POST", "HTTP://LOCALHOST:80/orders/{m}/refund/", True),
        ("POST", "http://localhost/orders/7/{m}?do={n}", True),
        ("POST", "http://localhost/orders/{n}/%72efund?v=2", True),
        ("GET", "http://localhost/orders/{n}/refund?do=pay", False),
        ("POST", "http://localhost/orders/{n}/refund?do=quote", False),
        ("POST", "http://localhost/orders/{n}/{m}.json", False),
        ("POST", "http://localhost/orders/{n}", False),
        ("POST", "http://localhost:1/orders/{n}/refund", False),
    ],
)
def test_an_endpoint_cannot_be_offered_again_without_its_approval(method, url, is_the_same):
    def load():
        refund = {"method": "POST", "url": "http://localhost/orders/{n}/refund?do=pay"}
        parameters = {"parameters": {"n": "string", "m": "string"}}
        tools = {
            "refund": {"http": refund, "approve": "boss", **parameters},
            "other": {"http": {"method": method, "url": url}, **parameters},
        }
        return graph_of({"a": {"tools": [*tools]}, "boss": human()}, tools=tools)

    if is_the_same:
        with pytest.raises(GraphError, match="unapproved_tool"):
            load()
    else:
        load()


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"remotes": {"pay": {}}}, "remote 'pay' has no address"),
        ({"remotes": {"pay": {"url": "nowhere"}}}, "not a web address"),
        ({"remotes": {"a b": {"url": URL}}}, "cannot call a remote named"),
        ({"remotes": {"pay": {"url": URL}}, "tenants": {"t": {"remotes": "pya"}}}, "remote 'pya'"),
        ({"tools": {"t": {"http": {"url": URL + "/{n}"}}}}, "unknown parameter 'n'"),
    ],
)
def test_a_configs_errors(config, words):
    with pytest.raises(InvalidInputError, match=words):
        engine_config(ConfigFile(config))


def test_a_remote_is_linted_and_drawn_as_code_is():
    speakers = {"a": {}, "b": {}, "r": {"kind": "remote", "url": URL, "memory": {"recall": True}}}
    graph = graph_of(speakers, transitions={"a": ["b", "r"]})
    assert [it.code for it in graph.warnings] == ["repair_may_act"]
    for notation in (dot, mermaid):
        assert "recalls" in notation(diagram_of(plan_of(graph)))
