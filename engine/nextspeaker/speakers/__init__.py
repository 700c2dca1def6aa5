"""The kinds of speaker. Each is a coroutine that takes one step of a turn.

A turn may take several steps, such as tool calls. Each is stored before `steps` chooses the next
from the phase alone, so a turn goes on from where it was after any crash. People need no coroutine:
their turn is stored as waiting, and a post ends it.
"""
