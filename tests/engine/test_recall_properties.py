"""A planted secret is never recalled or found for another tenant, label or audience."""

import random
import re
from typing import NamedTuple

import pytest

from nextspeaker import Engine
from support.conversations import graph_of, human, settle
from support.stores import with_each_vector_store

TENANTS = ("shop", "shop2")
CUSTOMERS = ("ann", "Ann", "ann%", "an_", None)
READERS = ("clerk", "clerk2", "head clerk")  # whose names hold each other


class Secret(NamedTuple):
    word: str
    tenant: str
    customer: str | None
    audience: tuple[str, ...]

    def is_heard_by(self, reader):
        return not self.audience or reader in self.audience


def desk(reader):
    speakers = {name: human() for name in ("customer", *READERS)}
    speakers[reader] = {
        "memory": {"recall": {"by": "customer", "top_k": 100}},
        "audience": [reader],
    }
    return graph_of(
        speakers, transitions={name: [reader] for name in speakers} | {reader: ["customer"]}
    )


def labels_of(customer):
    return {"customer": customer} if customer else {"other": "ann"}


async def plant(engine, chance):
    room, secrets = graph_of({name: human() for name in ("customer", *READERS)}), []
    for number in range(14):
        tenant, customer = chance.choice(TENANTS), chance.choice(CUSTOMERS)
        view = engine.for_tenant(tenant)
        name = f"c{sum(it.tenant == tenant for it in secrets)}"  # the same ids in each tenant
        await view.create(room, conversation_id=name, labels=labels_of(customer))
        for place in range(3):
            audience = tuple(chance.sample(READERS, chance.randrange(3)))
            secrets.append(Secret(f"x{number}x{place}", tenant, customer, audience))
            await view.post(
                name, f"password {secrets[-1].word}", audience=audience, keep_floor=True
            )
        if chance.random() < 0.3:
            await view.fork(name, (await view.get(name)).last_seq)
    return secrets


def secrets_in(text):
    return set(re.findall(r"x\d+x\d", text))


@with_each_vector_store
@pytest.mark.parametrize(
    "config", [{}, {"embeddings": {"model": "small"}}], ids=["words", "meaning"]
)
@pytest.mark.parametrize("seed", range(3))
async def test_exactly_the_secrets_that_a_speaker_heard_are_recalled(model, store, config, seed):
    chance, recalled = random.Random(seed), set()
    model.otherwise = lambda body: "Noted."
    async with Engine(store, config=config) as engine:
        secrets = await plant(engine, chance)
        for _ in range(12):
            tenant, customer, reader = map(chance.choice, (TENANTS, CUSTOMERS, READERS))
            view = engine.for_tenant(tenant)
            heard = [it for it in secrets if it.tenant == tenant and it.is_heard_by(reader)]
            conversation = await view.create(desk(reader), labels=labels_of(customer))
            await view.post(conversation.id, "Which password?")
            await settle(view, conversation.id)
            shown = secrets_in(model.prompt())
            assert shown == {it.word for it in heard if customer and it.customer == customer}
            hits = await view.search_messages("password", viewer=reader, top_k=100)
            assert secrets_in(str(hits)) == {it.word for it in heard}
            recalled |= shown
    assert recalled
