"""Random graphs that always load, with every key, and names spelt in several ways."""

from hypothesis import strategies as st

NAMES = ["Ann", "night nurse", "Zoë", "审稿人"]
VARIABLES = {"amount": 0, "Rate": 1.0, "note": "", "tags": [1, {"deep": None}]}


def spelt(names):
    spellings = [str, str.upper, lambda it: it.replace(" ", "_"), " {} ".format]
    return st.builds(
        lambda name, spell: spell(name), st.sampled_from(names), st.sampled_from(spellings)
    )


def some_of(**keys):
    return st.fixed_dictionaries({}, optional=keys)


def few(items):
    return st.lists(items, max_size=3)


speakers, counts = spelt(NAMES), st.integers(1, 3000)
everyone = st.just("*")
targets = speakers | everyone | st.sampled_from(["END", "terminate"])
prices = st.fixed_dictionaries({"input": counts, "output": counts}, optional={"cached": st.just(0)})
backend_keys = {
    "name": st.sampled_from(["", "large", "small"]),
    "provider": st.sampled_from(["", "local"]),
    "temperature": st.sampled_from([0, 0.5]),
    "top_p": st.just(1),
    "seed": st.integers(0, 1),
    "max_output_tokens": counts,
    "reasoning_effort": st.just("low"),
    "starts_in_reasoning": st.booleans(),
    "prices": prices,
    "context_tokens": counts,
    "system_role": st.booleans(),
}
models = st.just("tiny") | some_of(
    **backend_keys, fallback=st.just("spare") | some_of(**backend_keys)
)
formats = st.sampled_from(["messages", "text", "json"])
code_memories = st.one_of(
    st.sampled_from(["full", "full_raw", "full_formatted", "message_buffer"]),
    some_of(kind=st.just("full_raw"), format=formats),
    some_of(kind=st.just("message_buffer"), max_messages=counts, format=formats),
    some_of(kind=st.just("token_buffer"), max_tokens=counts),
)
memories = code_memories | some_of(kind=st.just("summary"), max_tokens=counts)
steps = few(
    st.sampled_from(["toward", "select", "back", "Round Robin", "random", "manual", "stop"])
    | st.builds(dict, fallback=speakers)
)
routings = some_of(hints=st.booleans(), on_illegal=steps, on_missing=steps, seed=st.integers(0, 1))
sets = few(st.sampled_from(["amount", "RATE"]))
guards = st.sampled_from(["vars.amount > 1", "text == 'x'"])
edges = targets | st.fixed_dictionaries({"to": targets}, optional={"when": guards, "max": counts})


def speaker_of(always, **keys):
    shared = {
        "description": st.just("Helps."),
        "routing": routings,
        "audience": few(speakers | everyone | st.just("THE-STAFF")),
    }
    return some_of(**shared, **keys).map(lambda it: always | it)


any_speaker = st.one_of(
    speaker_of(
        {},
        instructions=st.just("On {{note}}."),
        model=models,
        memory=memories,
        tools=st.just("pay"),
        sets=sets,
    ),
    speaker_of({"kind": "script", "replies": "Hi."}),
    speaker_of({"kind": "function", "call": "code:speak"}, memory=code_memories, sets=sets),
    speaker_of({"kind": "human"}, timeout=st.just("90s"), require_next=st.booleans(), sets=sets),
)
# Only "gate" leads to "prize", so these always hold.
rules = few(
    st.fixed_dictionaries(
        {"to": st.just("PRIZE"), "through": st.just("Gate")}, optional={"from": speakers}
    )
)


@st.composite
def graph_keys(draw):
    keys = draw(
        some_of(
            start=speakers,
            description=st.just("A test."),
            task=st.just("Talk of {{NOTE}}."),
            opening=st.just("Hello."),
            model=models,
            memory=memories,
            routing=routings,
            transitions=st.dictionaries(speakers | everyone, few(edges), max_size=4),
            forbidden=st.dictionaries(speakers | everyone, few(targets), max_size=2),
            limits=some_of(max_turns=counts, max_unattended_turns=counts, max_duration=counts),
        )
    )
    keys |= {"name": "random", "variables": VARIABLES, "tools": {"pay": "code:pay"}}
    keys["speakers"] = {name: draw(any_speaker) for name in draw(st.permutations(NAMES))}
    teams = {"the staff": draw(few(speakers | everyone))}
    if "'*'" not in str([teams, keys.get("transitions"), keys.get("forbidden")]):
        gate = draw(speaker_of({"kind": "human"}, require_next=st.booleans()))
        gate |= draw(st.sampled_from([{}, {"timeout": 5, "on_timeout": "ann"}]))
        keys["speakers"] |= {"gate": gate, "prize": {}}
        to_gate = {draw(speakers): "gate", "gate": ["prize", *NAMES], "prize": draw(few(speakers))}
        keys |= {"transitions": keys.get("transitions", {}) | to_gate, "rules": draw(rules)}
    return keys | {"teams": teams} if "THE-STAFF" in str(keys) or draw(st.booleans()) else keys
