"""One server uses a graph of another as a speaker, and either of them is killed."""

from functools import partial
from pathlib import Path

import pytest

from support.conversations import bodies, first, human, models, yaml_of
from support.model_server import Gate, says
from support.postgres import free_port
from support.processes import Servers

WHEN = ["while it asks", "while it waits", "while it answers"]


@pytest.mark.parametrize("victim", ["caller", "agent"])
@pytest.mark.parametrize("when", WHEN)
async def test_nothing_is_lost_or_said_twice(model, servers, victim, when):
    http = f"127.0.0.1:{free_port()}"
    remote = {"kind": "remote", "a2a": f"http://{http}/a2a/test", "retry_delay": "50ms"}
    Path("caller.yaml").write_text(yaml_of({"me": human(), "travel": remote}))
    transitions = {"client": "booker", "booker": ["client", "END"]}
    Path("agent.yaml").write_text(
        yaml_of({"client": human(), **models("booker")}, transitions=transitions)
    )
    others = Servers("agent.db")
    start = {
        "caller": partial(servers.start, "--graphs", "caller.yaml"),
        "agent": partial(others.start, "--graphs", "agent.yaml", "--http", http),
    }

    async def kill_and_start():
        await running[victim].stop()
        running[victim] = await start[victim]()

    async def exchange(text, reply, is_cut):
        gate = Gate()
        model.will(says(reply[:4], gate, reply[4:]) if is_cut else reply)
        seq = await running["caller"].client.post("c", text)
        if is_cut:
            await gate.reached.wait()
            model.will(*[reply] * (victim == "agent"))  # its model is asked again
            await kill_and_start()
            gate.open()
        # It follows through any pause for the other's outage.
        await first(running["caller"].client.watch("c", after_seq=seq, follow=True), "waiting")

    try:
        running = {name: await start[name]() for name in start}
        await running["caller"].client.create("test", conversation_id="c")
        await exchange("Book a trip.", "Where to? NEXT: client", when == "while it asks")
        if when == "while it waits":
            await kill_and_start()
        await exchange("Oslo.", "Booked. TERMINATE", when == "while it answers")

        said = ["Book a trip.", "Where to?", "Oslo.", "Booked."]
        assert [it.text for it in await running["caller"].client.list_messages("c")] == said
        (task,) = await running["agent"].client.list_conversations()
        log = [event async for event in running["agent"].client.watch(task.id)]
        assert [it.text for it in bodies(log, "message")] == said
        assert task.end_reason == "terminated"
    finally:
        await others.close()
