"""The kinds of speaker. Each is a coroutine from a TurnContext to the next step of its turn.

A turn may take several steps, such as tool calls. Each is stored before the next is chosen from the
state alone, so a turn goes on from where it was after any crash. People need no coroutine: their
turn is stored waiting, and a post ends it.
"""
