"""What a conversation is, and how it moves. Pure: no I/O, clock or randomness.

A conversation is an append-only log of events, and its state is a fold over the log.

- `state.apply` takes a state and an event to the next state, through the table in `phases`. It
  never consults the graph, so a change to the rules cannot rewrite a stored conversation.
- The other modules decide: they take a state and an input, and add events to a `Decision`.
- The runtime stores each Decision in one transaction, or not at all.
"""
