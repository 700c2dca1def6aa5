"""Finding and calling the Python functions that graphs name."""

import asyncio
import concurrent.futures
import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
import types
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import reduce
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from nextspeaker.authoring.compiled import Bindings, Function
from nextspeaker.base.log import logger
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import excerpt, quoted
from nextspeaker.errors import RefusedError
from nextspeaker.tools.threads import StartThread, Threads


class Functions:
    def __init__(self, offered: Mapping[str, str], config_folder: str, threads: Threads) -> None:
        self.offered = offered
        self.config_folder = config_folder
        self.threads = threads
        self._found: dict[tuple[str, str], Function] = {}

    def find(self, bindings: Bindings, call: str) -> Function:
        """`call` is "module:function", or a bare name that the config offers."""
        if call in bindings.functions:
            return bindings.functions[call]
        refuse_if_lost(bindings, call)
        folder = bindings.folder
        if ":" not in call:
            if call not in self.offered:
                advice = suggest(call, self.offered) if self.offered else 'write "module:function"'
                message = f"the config offers no function {quoted(call)}; {advice}"
                raise RefusedError(message, "UNKNOWN_FUNCTION", call=call)
            call, folder = self.offered[call], self.config_folder
        return self.load(call, folder)

    def load(self, call: str, folder: str) -> Function:
        if (call, folder) not in self._found:
            self._found[call, folder] = _load(call, folder)
        return self._found[call, folder]


def object_only(bindings: Bindings) -> tuple[str, ...]:
    """The calls whose objects are not what their import paths lead to."""

    def imported(call: str) -> object:
        module, _, path = call.partition(":")
        with suppress(AttributeError, KeyError):
            return reduce(getattr, path.split("."), sys.modules[module])
        return None

    return tuple(call for call, given in bindings.functions.items() if imported(call) != given)


def refuse_if_lost(bindings: Bindings, call: str) -> None:
    if call in bindings.lost:
        message = f"cannot load {quoted(call)}: it was an object, so give the engine its graph"
        raise RefusedError(message, "UNKNOWN_FUNCTION", call=call)


def _load(call: str, folder: str) -> Function:
    module, _, path = call.partition(":")
    try:
        function: object = reduce(getattr, path.split("."), _import(module, folder))
    except (Exception, SystemExit) as error:
        message = f"cannot load {quoted(call)}: {describe(error)}"
        raise RefusedError(message, "UNKNOWN_FUNCTION", call=call) from error
    if not callable(function):
        raise RefusedError(f"{quoted(call)} is not a function", "UNKNOWN_FUNCTION", call=call)
    return function


def _import(module: str, folder: str) -> object:
    """A module beside the graph file wins, even over one of the same name that is loaded."""
    importlib.invalidate_caches()
    if not folder or (beside := _first_file(module, [folder])) is None:
        return _loaded_or_imported(module)
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that it can import its neighbours but shadows nothing
    loaded, is_same = sys.modules.get(beside.name), False
    with suppress(ImportError):  # the usual module of that name is no package
        usual = loaded.__spec__ if loaded else importlib.util.find_spec(beside.name)
        is_same = usual is not None and usual.origin == beside.origin
    if is_same:
        return _loaded_or_imported(module)
    # The name is taken, so the folder becomes a package with a name of its own.
    package = types.ModuleType("_nextspeaker_" + hashlib.sha256(folder.encode()).hexdigest()[:12])
    package.__path__ = [folder]
    sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(f"{package.__name__}.{module}")


def _loaded_or_imported(module: str) -> object:
    """An import waits for a module that is still loading, which may be waiting for a SyncEngine."""
    return sys.modules.get(module) or importlib.import_module(module)


def _first_file(module: str, folders: Sequence[str]) -> ModuleSpec | None:
    """The first part of a dotted name that is a file in these folders, and not a bare folder.

    Python merges bare folders of one name, so they do not show whose module will be imported.
    """
    parts = module.split(".")
    for length, part in enumerate(parts, 1):
        if (found := PathFinder.find_spec(part, folders)) is None:
            return None
        if found.origin:
            return ModuleSpec(".".join(parts[:length]), None, origin=found.origin)
        folders = [os.path.join(folder, part) for folder in folders]
    return None


class CodeError(Exception):
    """A user's function raised. The message describes what."""


def thread_for(
    function: Function, threads: Threads, tenant: str, seconds: float | None
) -> AbstractAsyncContextManager[StartThread | None]:
    """Enter it before the call's time starts, so that a burst of calls only waits."""
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        return nullcontext()
    return threads.reserved(tenant, function, seconds)


async def call(function: Function, /, *args: Any, thread: StartThread | None = None) -> Any:
    """With no `thread`, it is called on the loop."""
    try:
        result = await _on_thread(thread, function, *args) if thread else function(*args)
        return await result if inspect.isawaitable(result) else result
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        # The exception's message may quote the conversation, so only an event holds it.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger().warning("function raised", error=type(error).__name__, traceback=frames)
        raise CodeError(describe(error)) from error


async def _on_thread(start: StartThread, function: Function, /, *args: Any) -> Any:
    outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*args))
            except StopIteration as error:  # which a future cannot carry
                outcome.set_exception(RuntimeError(describe(error)))
            except BaseException as error:
                outcome.set_exception(error)

    start(work)
    return await asyncio.wrap_future(outcome)


def describe(error: BaseException, censor: Callable[[str], str] = str) -> str:
    """`censor` comes before the message is shortened, which could cut a secret in two."""
    if isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        return describe(error.exceptions[0], censor)
    words = excerpt(censor(str(error)), 500)
    return f"{type(error).__name__}: {words}" if words else type(error).__name__
