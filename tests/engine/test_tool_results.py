"""What a model reads of the things that Python tools return and yield."""

import itertools
import json
import threading

import numpy
import pandas
import pytest

from nextspeaker import Engine, Reply
from support.tool_use import use


def plain(*items):
    def tool():
        for item in items:
            if isinstance(item, Exception):
                raise item
            yield item

    return tool


def asynchronous(*items):
    async def tool():
        for item in plain(*items)():
            yield item

    return tool


@pytest.mark.parametrize("generator", [plain, asynchronous])
@pytest.mark.parametrize(
    ("items", "result"),
    [
        (("a", {"b": 1}), '["a",{"b":1}]'),
        ((), "[]"),
        ((Reply("Paid."),), "Paid."),
        (("a", ValueError("no stock")), "Error: ValueError: no stock"),
    ],
)
async def test_what_a_generator_yields_is_the_result(engine, model, generator, items, result):
    assert (await use(engine, model, generator(*items), {})).results == [result]


@pytest.mark.parametrize("generator", [plain, asynchronous])
async def test_a_generator_may_set_variables(engine, model, generator):
    tool = generator("Paying.", Reply("Paid.", variables={"n": 5}))
    assert (await use(engine, model, tool, {}, sets="n")).results == ['["Paying.","Paid."]']
    assert (await engine.get("c")).variables == {"n": 5}


async def test_a_plain_generator_does_not_run_on_the_loop(engine, model):
    def tool():
        yield threading.current_thread() is threading.main_thread()

    assert (await use(engine, model, tool, {})).results == ["[false]"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_long_generator_is_closed_at_the_size_limit(model, store, is_async):
    stopped_at = []

    def count():
        try:
            for number in itertools.islice(itertools.count(), 100_000):
                yield number
        finally:
            stopped_at.append(number)

    async def count_async():
        try:
            for number in range(100_000):
                yield number
        finally:
            stopped_at.append(number)

    async with Engine(store, config={"input_limits": {"message_bytes": 200}}) as engine:
        (result,) = (await use(engine, model, count_async if is_async else count, {})).results
    assert "input_limits.message_bytes is 200" in result
    assert stopped_at == [70]


ROWS = [{"id": number, "name": f"row {number}"} for number in range(100)]
DATA = {
    "frame": (pandas.DataFrame(ROWS), ROWS),
    "inside a mapping": ({"rows": pandas.DataFrame(ROWS)}, {"rows": ROWS}),
    "series": (pandas.Series(range(100)), list(range(100))),
    "array": (numpy.arange(2000).reshape(100, 20), numpy.arange(2000).reshape(100, 20).tolist()),
    "scalar": ({"sum": numpy.int64(5)}, {"sum": 5}),
    "times": (numpy.array(["2020-01-02"], "datetime64[ns]"), ["2020-01-02T00:00:00.000000000"]),
    "gaps": (
        pandas.DataFrame({"on": pandas.to_datetime(["2020-01-02", None]), "n": [None, 1.5]}),
        [{"on": "2020-01-02T00:00:00", "n": None}, {"on": None, "n": 1.5}],
    ),
    "labelled rows": (
        pandas.Series([1, 2], index=["a", "a"], name="n"),
        {"index": ["a", "a"], "columns": ["n"], "data": [[1], [2]]},
    ),
    "columns of one name": (
        pandas.DataFrame([[1, 2]], columns=["n", "n"]),
        {"index": [0], "columns": ["n", "n"], "data": [[1, 2]]},
    ),
}


@pytest.mark.parametrize(("value", "data"), DATA.values(), ids=DATA)
async def test_a_table_or_an_array_comes_whole(engine, model, value, data):
    (result,) = (await use(engine, model, lambda: value, {})).results
    assert json.loads(result) == data


async def test_a_table_past_the_size_limit_is_an_error_and_not_a_part_of_it(engine, model):
    (result,) = (await use(engine, model, lambda: numpy.arange(300_000), {})).results
    assert result.startswith("Error: the result is too large")
