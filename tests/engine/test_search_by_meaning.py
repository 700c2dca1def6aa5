"""Searches with `embeddings`, from a loopback server whose vectors a test controls."""

import asyncio

import pytest

from nextspeaker import Engine, InvalidInputError, UnavailableError
from support import model_server
from support.conversations import QUICK_RETRIES, bodies, graph_of, human, outline, settle, until
from support.model_server import Gate, Refusal
from support.stores import on_postgres, query, tables_with_rows, with_each_vector_store

DESK = graph_of({"customer": human(), "clerk": {"knowledge": "help"}}, knowledge={"help": {}})


def opened(store, model_name="small", **options):
    return Engine(store, config={**QUICK_RETRIES, "embeddings": {"model": model_name}}, **options)


async def best(engine, words):
    return (await engine.search("help", words))[0].document_id


def vectors_by_model(store):
    return query(store, "SELECT model, count(*) FROM passage_vectors GROUP BY model")


@with_each_vector_store
async def test_a_search_finds_what_shares_no_word_and_follows_changes(model, store):
    model.synonyms = {"reimbursement": "refund", "hound": "dog"}
    async with opened(store) as engine:
        await engine.put_document("help", "a", text="refund")
        assert (await engine.search("help", "reimbursement"))[0].score > 0
        await engine.put_document("help", "b", text="dog")
        await engine.for_tenant("other").put_document("help", "theirs", text="hound")
        assert (await best(engine, "reimbursement"), await best(engine, "hound")) == ("a", "b")
        await engine.put_document("help", "a", text="dog dog")
        await engine.delete_document("help", "b")
        assert [it.document_id for it in await engine.search("help", "hound")] == ["a"]


@with_each_vector_store
async def test_messages_are_found_by_meaning_and_erased_with_their_vectors(model, store):
    model.synonyms = {"hound": "dog"}
    async with opened(store) as engine:
        for text in ("my dog", "my cat"):
            await engine.create(DESK, conversation_id=text, labels={"customer": "ann"})
            await engine.post(text, text, keep_floor=True)
        assert (await engine.search_messages("hound"))[0].conversation_id == "my dog"
        assert "message_vectors" in tables_with_rows(store)
        await engine.erase_conversations({"customer": "ann"})
    assert tables_with_rows(store) == []


@with_each_vector_store
async def test_indexing_that_was_cut_short_goes_on_by_itself(model, store):
    gate = Gate()
    model.embedding_quirks = [lambda body: gate if "40: Text." in str(body) else None]
    async with opened(store) as engine:
        await engine.put_document("help", "a", text="".join(f"## {n}\nText.\n" for n in range(70)))
        await gate.reached.wait()
    [(_, before)] = vectors_by_model(store)
    model.embedded, model.embedding_quirks = [], []
    async with opened(store):
        await until(lambda: vectors_by_model(store)[0][1] == 70)
    assert 0 < before == 70 - sum("Text." in it for it in model.embedded)


@with_each_vector_store
async def test_a_change_of_model_is_indexed_again_and_a_server_drops_the_old(model, store):
    async with opened(store) as engine:
        await engine.put_document("help", "a", text="dog")
        await engine.put_document("help", "b", text="cat")
        await best(engine, "dog")
    [(old, _)] = vectors_by_model(store)
    model.synonyms = {"dog": "hound"}
    async with opened(store, "large") as engine:
        assert await best(engine, "hound") == "a"
    assert len(vectors_by_model(store)) == 2
    async with opened(store, "large", recover=True):
        await until(lambda: old not in dict(vectors_by_model(store)))
    assert [count for _, count in vectors_by_model(store)] == [2]


@with_each_vector_store
async def test_an_outage_loses_no_document_and_pauses_a_turn_with_its_cause(model, store):
    model.embedding_quirks = [lambda body: Refusal(503, "overloaded")]
    async with opened(store) as engine:
        await engine.put_document("help", "a", text="dog")
        with pytest.raises(UnavailableError, match="503"):
            await best(engine, "dog")
        await engine.create(DESK, conversation_id="c")
        await engine.post("c", "dog?")
        assert outline(await settle(engine))[-1] == "paused (provider_unavailable)"
        model.embedding_quirks = []
        model.will("Yes [1].")
        await engine.resume("c")
        assert bodies(await settle(engine), "message")[-1].sources[0].document_id == "a"


@with_each_vector_store
async def test_a_graph_that_searches_nothing_does_not_wait_for_the_model(model, store):
    model.embedding_quirks = [lambda body: gate]
    gate = Gate()
    async with opened(store) as engine:
        await engine.put_document("help", "a", text="dog")
        await gate.reached.wait()
        assert (
            await engine.ask(graph_of({"me": human(), "you": ["Hello."]}), "Hi")
        ).text == "Hello."
        search = asyncio.create_task(best(engine, "dog"))
        gate.open()
        assert await search == "a"


@with_each_vector_store
async def test_a_collection_too_large_to_compare_in_full_is_searched_as_it_changes(model, store):
    model.synonyms = {"hound": "dog"}
    filler = "## x\nfiller\n" * 5100
    async with opened(store) as engine:
        for name, text in [("a", filler), ("dog", "dog"), ("b", filler)]:
            await engine.put_document("help", name, text=text)
        assert await best(engine, "hound") == "dog"
        await engine.delete_document("help", "a")
        await engine.put_document("help", "cat", text="cat")
        model.synonyms["feline"] = "cat"
        assert (await best(engine, "hound"), await best(engine, "feline")) == ("dog", "cat")


@with_each_vector_store
async def test_another_model_behind_the_same_name_is_noticed_by_its_size(model, store, monkeypatch):
    model.synonyms = {"hound": "dog"}
    async with opened(store, drive=False) as engine:
        await engine.put_document("help", "a", text="dog")
        await engine.put_document("help", "b", text="cat")
        assert await best(engine, "hound") == "a"
        monkeypatch.setattr(model_server, "DIMENSIONS", 100)
        assert await best(engine, "hound") == "a"


async def test_a_text_that_breaks_the_server_holds_up_no_other(model, store):
    model.embedding_quirks = [lambda body: Refusal(500) if "poison" in str(body) else None]
    async with opened(store) as engine:
        await engine.put_document("help", "a", text="poison")
        await engine.put_document("help", "b", text="dog")
        assert (await best(engine, "dog"), await best(engine, "poison")) == ("b", "a")


async def test_a_tenants_slow_batch_holds_up_no_other_tenants_search(model, store):
    gate = Gate()
    model.embedding_quirks = [lambda body: gate if "slow" in str(body) else None]
    async with opened(store) as engine:
        await engine.for_tenant("other").put_document("help", "a", text="slow")
        await gate.reached.wait()
        await engine.put_document("help", "b", text="dog")
        assert await best(engine, "dog") == "b"


async def test_messages_can_be_kept_from_the_model(model, store):
    async with Engine(
        store, config={"embeddings": {"model": "small", "messages": False}}
    ) as engine:
        await engine.create(DESK, conversation_id="c")
        await engine.post("c", "my secret", keep_floor=True)
        assert len(await engine.search_messages("secret")) == 1
        await engine.put_document("help", "a", text="dog")
        await until(lambda: vectors_by_model(store))
    assert "secret" not in str(model.embedded)


@on_postgres
async def test_without_pgvector_embeddings_are_refused_by_name(model, store):
    if query(store, "SELECT FROM pg_available_extensions WHERE name = 'vector'"):
        query(store, "CREATE ROLE plain LOGIN")
        query(store, f"GRANT CREATE ON DATABASE {store.rpartition('/')[2]} TO plain")
        store = store.replace("postgres@", "plain@")
    with pytest.raises(InvalidInputError, match="`embeddings` needs pgvector"):
        await opened(store).__aenter__()
    async with Engine(store) as engine:
        await engine.put_document("help", "a", text="dog")
        assert await best(engine, "dog") == "a"
