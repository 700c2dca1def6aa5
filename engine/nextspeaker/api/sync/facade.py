"""The methods that SyncEngine and SyncClient share, each made from Engine's of that name."""

import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, get_args

from nextspeaker.api.engine import Engine
from nextspeaker.api.sync.bridge import Bridge

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def blocking(
    method: Callable[Concatenate[Any, _Arguments], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate[Any, _Arguments], _Result]:
    @wraps(method)
    def call(self: "Facade", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        bound = getattr(self._target, method.__name__)
        result: _Result = self._bridge.call(lambda: bound(*args, **kwargs))
        return result

    return call


def _iterating(
    method: Callable[Concatenate[Any, _Arguments], AsyncGenerator[_Result, None]],
) -> Callable[Concatenate[Any, _Arguments], Generator[_Result, None, None]]:
    @wraps(method)
    def call(
        self: "Facade", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Generator[_Result, None, None]:
        self._bridge.check()
        return self._iterate(getattr(self._target, method.__name__)(*args, **kwargs))

    signature = inspect.signature(method)
    item: Any = get_args(signature.return_annotation)[0]
    call.__annotations__ = {**method.__annotations__, "return": Generator[item, None, None]}
    vars(call)["__signature__"] = signature.replace(return_annotation=Generator[item, None, None])
    return call


class Facade:
    """The methods are listed, and not found at run time, so that editors and mypy see them."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._target = bridge.target
        self._root: Facade | None = None  # what a tenant's view was made from, and so keeps open
        bridge.open()
        weakref.finalize(self, bridge.close_soon).atexit = False

    def __enter__(self) -> Self:
        self._bridge.check()
        return self

    def __exit__(self, *_: object) -> None:
        self._bridge.close()

    def _iterate(self, items: AsyncGenerator[_Result, None]) -> Generator[_Result, None, None]:
        """A generator of its own, which holds `self` and so keeps it open."""
        yield from self._bridge.iterate(items)

    run = _iterating(Engine.run)
    watch = _iterating(Engine.watch)
    watch_feed = _iterating(Engine.watch_feed)

    ask = blocking(Engine.ask)
    step = blocking(Engine.step)
    create = blocking(Engine.create)
    fork = blocking(Engine.fork)
    delete = blocking(Engine.delete)
    erase_conversations = blocking(Engine.erase_conversations)
    migrate = blocking(Engine.migrate)
    post = blocking(Engine.post)
    decide_approval = blocking(Engine.decide_approval)
    hand_off = blocking(Engine.hand_off)
    pause = blocking(Engine.pause)
    resume = blocking(Engine.resume)
    cancel = blocking(Engine.cancel)
    take_over = blocking(Engine.take_over)
    hand_back = blocking(Engine.hand_back)
    get = blocking(Engine.get)
    list_conversations = blocking(Engine.list_conversations)
    list_messages = blocking(Engine.list_messages)
    search_messages = blocking(Engine.search_messages)
    get_attachment = blocking(Engine.get_attachment)
    get_memory = blocking(Engine.get_memory)
    get_prompt = blocking(Engine.get_prompt)
    put_graph = blocking(Engine.put_graph)
    get_graph = blocking(Engine.get_graph)
    list_graphs = blocking(Engine.list_graphs)
    check_graph = blocking(Engine.check_graph)
    put_document = blocking(Engine.put_document)
    delete_document = blocking(Engine.delete_document)
    list_documents = blocking(Engine.list_documents)
    search = blocking(Engine.search)
