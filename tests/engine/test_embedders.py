"""The two kinds of embedding model: a provider's, and a real one on the CPU."""

import asyncio
import json
import math
import os
import shutil
import sys
from array import array
from pathlib import Path

import pytest
from aiohttp import web

from nextspeaker.authoring.config.schema import ProviderConfig
from nextspeaker.errors import EmbeddingsUnavailableError, InvalidInputError
from nextspeaker.knowledge.local_model import LocalModel
from nextspeaker.providers.directory import Providers
from nextspeaker.providers.embeddings import ServedEmbeddings
from support.model_server import Gate, ModelServer, Refusal

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
KEY = "sk-very-secret"


def floats(vector):
    return list(array("f", vector))


def closeness(first, second):
    return sum(a * b for a, b in zip(floats(first), floats(second), strict=True))


@pytest.fixture
async def server(monkeypatch):
    async with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


@pytest.fixture
async def served(server):
    made = []

    def make(provider="default", **settings):
        config = ProviderConfig(base_url=server.url, retries=1, retry_delay=0.001)
        providers = Providers({provider: config.model_copy(update=settings)})
        made.append(ServedEmbeddings(providers, provider, "small"))
        return made[-1]

    yield make
    for it in made:
        await it.close()


def expected(server, text):
    vector = server.vector_of(text)
    return pytest.approx([it / math.hypot(*vector) for it in vector], abs=1e-6)


def answer(*embeddings, indexes=(0, 1)):
    pairs = zip(indexes, embeddings, strict=False)
    return {"data": [{"index": index, "embedding": it} for index, it in pairs]}


async def test_a_server_is_sent_batches_and_its_vectors_are_normalised(server, served):
    texts, model = [f"text {number}" for number in range(70)], served()
    vectors = await model.embed(texts)
    assert list(map(floats, vectors)) == [expected(server, it) for it in texts]
    sent = [(it["model"], len(it["input"])) for it in server.embedding_requests]
    assert sent == [("small", 32), ("small", 32), ("small", 6)]
    assert await model.name() == "served/default/small"


async def test_vectors_are_ordered_by_their_index(server, served):
    server.embedding_quirks.append(lambda _: answer([0, 2], [3, 0], [0, 0], indexes=(1, 0, 2)))
    assert list(map(floats, await served().embed(["a", "b", "c"]))) == [[1, 0], [0, 1], []]


async def test_a_server_that_refuses_base64_is_asked_for_floats(server, served):
    refusal = Refusal(400, "encoding_format must be float")
    server.embedding_quirks.append(lambda body: body["encoding_format"] != "float" and refusal)
    model = served()
    for text in "ab":
        assert list(map(floats, await model.embed([text]))) == [expected(server, text)]
    formats = [it["encoding_format"] for it in server.embedding_requests]
    assert formats == ["base64", "float", "float"]


async def test_blank_and_ill_formed_texts_do_not_spoil_a_request(server, served):
    vectors = await served().embed(["", "a \ud800", " \n"])
    assert ([bool(it) for it in vectors], server.embedded) == ([False, True, False], ["a \ufffd"])


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(400, "This model's maximum context length is 8192 tokens"),
        Refusal(413, "inputs must have less than 512 tokens"),
        Refusal(500, "input is too large to process. increase the physical batch size"),
        Refusal(422, "in words of its own"),
    ],
    ids=lambda it: str(it.status),
)
async def test_only_a_text_that_is_refused_is_shortened(server, served, refusal):
    server.embedding_quirks.append(
        lambda body: any(len(it) > 200 or "never" in it for it in body["input"]) and refusal
    )
    fitting = "a " * 90 + "end"
    vectors = await served().embed([fitting, "start " * 40 + "end " * 9000, "never " * 50, "b"])
    assert floats(vectors[0]) == expected(server, fitting)
    assert closeness(vectors[1], *await served().embed(["start"])) > 0.99
    assert (vectors[2], floats(vectors[3])) == (b"", expected(server, "b"))


FAILURES = {
    "bad key": (Refusal(401, f"Incorrect key: {KEY}"), "HTTP 401: Incorrect key: [key]", 1),
    "outage": (Refusal(503, "overloaded"), "HTTP 503: overloaded", 2),
    "long wait": (Refusal(429, "slow down", {"retry-after": "3600"}), "HTTP 429: slow down", 1),
    "no such model": (Refusal(400, "no such model"), "HTTP 400: no such model", 2),
    "web page": (web.Response(text="<html>", content_type="text/html"), "malformed", 1),
    "error as 200": ({"error": KEY}, "malformed", 1),
    "too few": (answer([1]), "1 vectors for 2 texts", 1),
    "wrong indexes": (answer([1], [1], indexes=(1, 1)), "indexes", 1),
    "unequal": (answer([1], [1, 2]), "differ in length", 1),
    "null": (answer([None], [1]), "malformed", 1),
    "empty": (answer([], []), "empty or not finite", 1),
    "NaN": (answer("AADAfw==", "AADAfw=="), "empty or not finite", 1),
    "half a float": (answer("AAA=", "AAA="), "32-bit floats", 1),
}


@pytest.mark.parametrize("name", FAILURES)
async def test_a_server_s_failure_names_its_cause_and_not_the_key(server, served, name):
    reply, cause, calls = FAILURES[name]
    server.embedding_quirks.append(lambda _: reply)
    model = served()
    with pytest.raises(EmbeddingsUnavailableError) as failure:
        await model.embed(["a", "b"])
    assert cause in str(failure.value)
    assert KEY not in str(failure.value)
    assert len(server.embedding_requests) == calls
    server.embedding_quirks.clear()
    assert all(await model.embed(["a", "b"]))


@pytest.mark.parametrize("setting", ["read_timeout", "call_timeout"])
async def test_a_silent_server_times_out(server, served, setting):
    server.embedding_quirks.append(lambda _: Gate())
    with pytest.raises(EmbeddingsUnavailableError, match="timed out"):
        await served(**{setting: 0.05}).embed(["a"])


async def test_a_server_that_has_gone_is_an_outage(served):
    async with ModelServer() as gone:
        pass
    with pytest.raises(EmbeddingsUnavailableError, match="connection refused"):
        await served(base_url=gone.url).embed(["a"])


async def test_a_provider_is_checked_as_for_chat(server, served):
    with pytest.raises(EmbeddingsUnavailableError, match="set NO_SUCH_KEY"):
        await served("other", api_key_env="NO_SUCH_KEY").embed(["a"])
    assert server.embedded == []


async def test_openai_s_settings_go_to_no_other_provider(server, served, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: gate-1\nauthorization: Bearer gate-2")
    monkeypatch.setenv("OTHER_KEY", "other-key")
    await served().embed(["a"])
    await served("other", api_key_env="OTHER_KEY").embed(["a"])
    names = ("authorization", "openai-organization", "x-gateway")
    assert [[it.getall(name, []) for name in names] for it in server.embedding_headers] == [
        [["Bearer gate-2"], ["org-1"], ["gate-1"]],
        [["Bearer other-key"], [], []],
    ]


@pytest.fixture
async def local(tmp_path):
    made = []

    def make(location):
        made.append(LocalModel(location, str(tmp_path)))
        return made[-1]

    yield make
    for it in made:
        await it.close()


@pytest.fixture
async def minilm(local):
    await (minilm := local(REPOSITORY)).name()
    return minilm


@pytest.fixture
def folder(minilm, tmp_path):
    """The same model as a user would keep it, in `minilm` beside the config."""
    from huggingface_hub import try_to_load_from_cache

    cached = Path(try_to_load_from_cache(REPOSITORY, "tokenizer.json")).parent
    (folder := tmp_path / "minilm").mkdir()
    shutil.copy(cached / "tokenizer.json", folder)
    for name in ("config.json", "tokenizer_config.json", "onnx/model.onnx"):
        (folder / Path(name).name).symlink_to(cached / name)
    return folder


def write_settings(file, **settings):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(settings))


async def test_the_local_model_finds_meaning(minilm):
    [query] = await minilm.embed(["How do I get my money back?"], are_queries=True)
    refunds, parcels = await minilm.embed(["Refunds take five days.", "How do I track my parcel?"])
    assert closeness(query, refunds) > closeness(query, parcels)
    assert (len(floats(query)), closeness(query, query)) == (384, pytest.approx(1, abs=1e-5))


async def test_a_vector_does_not_depend_on_its_batch(minilm):
    texts = ["word " * 100_000, "", "退款 \ud800 \0", "a cat " * 30, *map(str, range(300))]
    together = await minilm.embed(texts)
    for index in (0, 1, 2, 3, 303):
        assert closeness(together[index], *await minilm.embed([texts[index]])) > 0.9999


async def test_words_past_the_tokenizer_s_own_limit_count(minilm):
    start = "the " * 140
    cats, tax = await minilm.embed([start + "cats purr " * 40, start + "income tax " * 40])
    assert closeness(cats, tax) < 0.9


async def test_a_query_does_not_wait_for_passages(minilm):
    passages = asyncio.create_task(minilm.embed(["word " * 300] * 2000))
    await asyncio.sleep(0)
    assert all(await minilm.embed(["a question"], are_queries=True))
    assert not passages.done()
    await minilm.close()
    with pytest.raises(EmbeddingsUnavailableError, match="it is closed"):
        await passages


async def test_the_name_follows_the_files_and_not_their_place(minilm, local, folder):
    assert await local("minilm").name() == await minilm.name()
    with (folder / "tokenizer.json").open("a") as file:
        file.write("\n")
    assert await local("minilm").name() != await minilm.name()


async def test_the_model_s_own_prompts_are_used(minilm, local, folder):
    prompts = {"query": "query: ", "passage": "passage: "}
    write_settings(folder / "config_sentence_transformers.json", prompts=prompts)
    prompted = local("minilm")
    for are_queries, text in ((True, "query: cats"), (False, "passage: cats")):
        [vector] = await prompted.embed(["cats"], are_queries=are_queries)
        assert closeness(vector, *await minilm.embed([text])) > 0.9999


async def test_the_model_s_own_pooling_is_used(minilm, local, folder):
    vectors = []
    for settings in (
        {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True},
        {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        {"pooling_mode": "cls"},
    ):
        write_settings(folder / "1_Pooling/config.json", **settings)
        vectors += await local("minilm").embed(["cats purr"])
    assert closeness(vectors[0], *await minilm.embed(["cats purr"])) > 0.9999
    assert closeness(vectors[0], vectors[1]) < 0.9 < 0.9999 < closeness(vectors[1], vectors[2])
    write_settings(folder / "1_Pooling/config.json", pooling_mode_max_tokens=True)
    with pytest.raises(EmbeddingsUnavailableError, match="pools by max_tokens"):
        await local("minilm").name()


async def test_a_failed_load_names_its_cause_and_is_tried_again(local, folder, tmp_path):
    later, model = tmp_path / "later", local("later")

    async def fails_with(cause):
        with pytest.raises(EmbeddingsUnavailableError, match=f"model 'later': .*{cause}"):
            await model.embed(["a"])

    await fails_with("there is no folder")
    later.mkdir()
    await fails_with("it has no onnx/model.onnx or model.onnx")
    (later / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    await fails_with("it has no tokenizer.json")
    shutil.copy(folder / "tokenizer.json", later)
    await fails_with("INVALID_PROTOBUF")
    (folder / "model.onnx").replace(later / "model.onnx")
    assert all(await model.embed(["a"]))


async def test_a_caller_that_gives_up_does_not_fail_the_others(local, folder):
    model = local("minilm")
    first, second = asyncio.create_task(model.name()), asyncio.create_task(model.embed(["a"]))
    await asyncio.sleep(0)
    first.cancel()
    assert all(await second)


def test_a_missing_extra_is_reported_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InvalidInputError, match="needs the `embeddings` extra"):
        LocalModel(REPOSITORY, ".")


@pytest.fixture
async def silent_hub():
    """Its address, and an event that is set when it is called. It never answers."""
    called, connections = asyncio.Event(), []

    def accept(_, writer):
        connections.append(writer)
        called.set()

    async with await asyncio.start_server(accept, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", called
        for it in connections:
            it.close()


async def python(body, **environment):
    """Runs `body` with a `model`, in a process of its own: the hub's settings are read once."""
    script = f"""
import asyncio, sys
from nextspeaker.knowledge import local_model, model_files
import nextspeaker.providers.embeddings
model_files._HUB_TIMEOUT_SECONDS = 3600
model = local_model.LocalModel({REPOSITORY!r}, ".")
async def main():
    {"; ".join(body)}
asyncio.run(main())
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    env = {**os.environ, "no_proxy": "127.0.0.1", **environment}
    return await asyncio.create_subprocess_exec(sys.executable, "-c", script, env=env, **pipes)


async def test_no_library_is_imported_before_the_first_use():
    libraries = {"huggingface_hub", "numpy", "onnxruntime", "openai", "tokenizers"}
    process = await python([f"print(sys.modules.keys() & {libraries})"])
    assert await process.communicate() == (b"set()\n", b"")


async def test_a_cached_model_needs_no_network(minilm, silent_hub):
    address, called = silent_hub
    process = await python(["print(await model.name())"], HF_ENDPOINT=address)
    assert await process.communicate() == (f"{await minilm.name()}\n".encode(), b"")
    assert not called.is_set()


async def test_a_download_holds_up_neither_closing_nor_exit(silent_hub, tmp_path):
    address, called = silent_hub
    body = [
        "name = asyncio.create_task(model.name())",
        "await asyncio.to_thread(input)",
        "await model.close()",
        "print(*await asyncio.gather(name, return_exceptions=True))",
    ]
    process = await python(body, HF_ENDPOINT=address, HF_HUB_CACHE=str(tmp_path))
    await called.wait()
    message = f"cannot use the embedding model '{REPOSITORY}': it is closed\n"
    assert (await process.communicate(b"\n"), process.returncode) == ((message.encode(), b""), 0)


async def test_a_repository_that_the_hub_lacks_names_both_places_looked_in(server, tmp_path):
    body = ["print(*await asyncio.gather(model.name(), return_exceptions=True))"]
    process = await python(body, HF_ENDPOINT=server.url, HF_HUB_CACHE=str(tmp_path))
    output = (await process.communicate())[0].decode()
    assert f"no folder {REPOSITORY}, and the Hugging Face hub did not give it" in output
    assert "404" in output
