"""What a model is told of a Python function, and what the function is then given."""

import functools
import json
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, Optional

import pytest
from pydantic import BaseModel, BeforeValidator, Field
from typing_extensions import TypedDict

from nextspeaker import Engine, RefusedError
from support.conversations import graph_of, human, outline, play, settle
from support.model_server import calls
from support.tool_use import use

if TYPE_CHECKING:
    from decimal import Decimal

    from not_installed import Receipt

    import nextspeaker as ns
    from nextspeaker import Turn
    from nextspeaker import Turn as Moment


class Database:
    """Something that has no JSON Schema."""


def orders(customer: str, key: str, status: str = "open", **more):
    """List orders.

    Args:
        customer: Whose they are.
        key: The secret.
        status: Which to list.
    """
    return f"{customer} {key} {status}"


class Shop:
    def orders(self, customer: str, key: str, status: str = "open"):
        return orders(customer, key, status)

    __call__ = orders
    own = functools.partialmethod(orders, "c-17", key="sk-test")


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def with_database(database: Database, customer: "Receipt", /, key: Database, status: str = "open"):
    return orders(customer, key, status)


def with_options(status: str = "open", **options):
    return orders(status=status, **options)


BOUND = {
    "keywords": partial(orders, customer="c-17", key="sk-test"),
    "mixed": partial(orders, "c-17", key="sk-test"),
    "nested": partial(functools.update_wrapper(partial(orders, "c-17"), orders), key="sk-test"),
    "renamed": functools.update_wrapper(partial(orders, "c-17", "sk-test"), orders),
    "decorated inside": partial(decorated(orders), "c-17", key="sk-test"),
    "decorated outside": decorated(partial(orders, "c-17", key="sk-test")),
    "method": partial(Shop().orders, customer="c-17", key="sk-test"),
    "partialmethod": Shop().own,
    "object": partial(Shop(), "c-17", key="sk-test"),
    "any type": partial(with_database, Database(), "c-17", key="sk-test"),
    "kwargs": partial(with_options, customer="c-17", key="sk-test"),
}


@pytest.mark.parametrize("tool", BOUND.values(), ids=BOUND)
async def test_bound_arguments_are_hidden_and_cannot_be_set(engine, model, tool):
    used = await use(engine, model, tool, {"status": "paid"}, {"customer": "c-99"}, {"key": "k"})
    assert list(used.properties) == ["status"]
    told = json.dumps(used.function)
    assert [it for it in ("c-17", "sk-test", "customer", "key", "partial") if it in told] == []
    assert used.results == [
        "c-17 sk-test paid",
        "Error: bad arguments: customer: Extra inputs are not permitted",
        "Error: bad arguments: key: Extra inputs are not permitted",
    ]


@pytest.mark.parametrize(
    ("bound", "message", "told"),
    [
        ("sk-test", "401 for /orders?key=sk-test&n=1", "401 for /orders?key=[hidden]&n=1"),
        (4711, "no account 4711, but 47110", "no account [hidden], but 47110"),
        ({"auth": "sk-test", "A1": "shipped"}, "sk-test: shipped", "[hidden]: shipped"),
        ("sk-" + "7" * 600, "bad sk-" + "7" * 600, "bad [hidden]"),
        ("sk/test+abc=", "401 for /?k=sk%2Ftest%2Babc%3D", "401 for /?k=[hidden]"),
    ],
    ids=["text", "number", "mapping", "long", "in a URL"],
)
async def test_an_exception_does_not_show_a_bound_value(engine, model, bound, message, told):
    def fail(secret):
        raise ValueError(message)

    used = await use(engine, model, partial(fail, bound), {})
    assert used.results == [f"Error: ValueError: {told}"]


async def test_a_restart_does_not_put_the_bare_function_in_a_partials_place(model, store):
    graph = graph_of({"customer": human(), "a": {"tools": BOUND["keywords"]}})
    async with Engine(store) as engine:
        await play(engine, graph)
    model.will(calls(("orders", {})), "Done.")
    async with Engine(store) as engine:
        await engine.post("c", "My orders?")
        paused = (await settle(engine))[-1].paused
    assert (model.requests, "give the engine its graph" in paused.detail) == ([], True)
    async with Engine(store, graphs=[graph]) as engine:
        await engine.resume("c")
        assert "orders = c-17 sk-test open" in outline(await settle(engine))


async def test_a_partial_that_does_not_fit_is_refused_without_its_values(engine):
    tool = partial(lambda key: key, kye="sk-test")
    with pytest.raises(RefusedError, match="kye") as refusal:
        await engine.create(graph_of({"a": {"tools": tool}}))
    assert "sk-test" not in f"{refusal.value} {refusal.value.__cause__}"


@dataclass
class Trip:
    from_city: str
    to_city: Annotated[str, "where it ends"]
    seats: int = 1


class TripKeys(TypedDict):
    from_city: str
    to_city: Annotated[str, "where it ends"]


class TripModel(BaseModel):
    from_city: str
    to_city: Annotated[str, "where it ends"]


@pytest.mark.parametrize("kind", [Trip, TripKeys, TripModel])
async def test_nested_types_keep_their_field_names_and_notes(engine, model, kind):
    trip = {"from_city": "Oslo", "to_city": "Rome"}

    def book(the_trip: kind):
        return the_trip == kind(**trip)

    used = await use(engine, model, book, {"the_trip": trip})
    assert used.properties["the_trip"]["required"] == ["from_city", "to_city"]
    assert used.properties["the_trip"]["properties"]["to_city"]["description"] == "where it ends"
    assert used.results == ["true"]


async def test_a_note_in_an_annotation_is_the_description(engine, model):
    def pay(
        amount: Annotated[int, "in cents", Field(gt=0)],
        tip: Annotated[int, "also in cents"] | None = None,
        memo: Annotated[str, "ignored"] = Field("none", description="for the bank", alias="note"),
    ):
        """Pay.

        :param amount: ignored
        """
        return [amount, tip, memo]

    used = await use(engine, model, pay, {"amount": 5}, {"amount": 5, "note": "x"}, {"amount": 0})
    assert used.notes == {"amount": "in cents", "tip": "also in cents", "note": "for the bank"}
    assert used.results[:2] == ['[5,null,"none"]', '[5,null,"x"]']
    assert "greater than 0" in used.results[2]


SECTIONS = {
    "google": "Args:\n    amount (int): In cents,\n        not euros.\n    to: The payee.\n",
    "keywords": "Args:\n  amount: In cents,\n    not euros.\n\nKeyword Args:\n  to: The payee.\n",
    "numpy": "Parameters\n----------\namount : int\n    In cents,\n    not euros.\n\n"
    "to\n    The payee.\n",
    "sphinx": ":param amount: In cents,\n    not euros.\n:type amount: int\n"
    ":param str to: The payee.\n",
}


@pytest.mark.parametrize("section", SECTIONS.values(), ids=SECTIONS)
@pytest.mark.parametrize(
    "rest", ["Never pay twice.", "Warning:\n    It is final.", "Returns\n-------\nA receipt."]
)
async def test_a_docstring_describes_parameters_and_keeps_the_rest(engine, model, section, rest):
    def pay(amount: int, to: str): ...

    pay.__doc__ = f"Pay someone.\n\nAsk first: always.\n\n{section}\n{rest}"
    used = await use(engine, model, pay)
    assert used.notes == {"amount": "In cents,\nnot euros.", "to": "The payee."}
    assert used.function["description"] == f"Pay someone.\n\nAsk first: always.\n\n{rest}"


@pytest.mark.parametrize("kind", ["Turn", "Moment", "ns.Turn", "Turn | None", Optional["Turn"]])
async def test_types_may_be_imported_for_type_checkers_only(engine, model, kind):
    def pay(amount: "Decimal", turn: kind) -> "Receipt":
        return f"{turn.speaker} {amount!r}"

    used = await use(engine, model, pay, {"amount": "1.10"})
    assert (list(used.properties), used.results) == (["amount"], ["a Decimal('1.10')"])


async def test_a_turn_is_known_in_code_that_has_no_source(engine, model):
    exec("def who(turn: 'Turn'): return turn.speaker", scope := {"__name__": "typed_in"})
    assert (await use(engine, model, scope["who"], {})).results == ["a"]


async def test_a_type_that_cannot_be_found_is_refused_by_name(engine):
    def pay(turn: "Turn | Moment | ns.Turn", receipt: "Receipt"): ...

    with pytest.raises(RefusedError, match="not_installed"):
        await engine.create(graph_of({"a": {"tools": pay}}))


def search(
    names: list[str] | None = None,
    trips: tuple[Trip, ...] = (),
    counts: dict[str, list[int]] | None = None,
    text: str | list[str] = "",
    limit: int = 10,
    order: Literal["up", "down"] = "up",
    page: int | None = 1,
    tags: Annotated[list[str], BeforeValidator(lambda it: [repr(it)])] = (),
):
    return locals()


OSLO = {"from_city": "Oslo", "to_city": "[1]"}


@pytest.mark.parametrize(
    ("sent", "received"),
    [
        ({"names": '["a","b"]'}, {"names": ["a", "b"]}),
        ({"counts": '{"a": "[1]"}'}, {"counts": {"a": [1]}}),
        ({"trips": [json.dumps(OSLO)]}, {"trips": [OSLO | {"seats": 1}]}),
        ({"trips": [OSLO | {"seats": None}]}, {"trips": [OSLO | {"seats": 1}]}),
        ({"limit": None, "order": None, "page": None}, {"limit": 10, "order": "up", "page": None}),
        ({"names": "[]", "text": '["a"]'}, {"names": [], "text": '["a"]'}),
        ({"tags": None}, {"tags": ["None"]}),
    ],
    ids=json.dumps,
)
async def test_arguments_that_can_mean_one_thing_are_taken_so(engine, model, sent, received):
    (result,) = (await use(engine, model, search, sent)).results
    assert {name: json.loads(result)[name] for name in received} == received


@pytest.mark.parametrize(
    "sent", [{"names": "a"}, {"names": "{}"}, {"trips": [OSLO | {"to_city": None}]}, {"x": None}]
)
async def test_other_arguments_are_still_refused(engine, model, sent):
    assert (await use(engine, model, search, sent)).results[0].startswith("Error: bad arguments")
