"""Running a graph's test cases on the real engine.

A case gets a runtime of its own, in memory. `gates` holds every step before it starts, and whenever
nothing moves, the `director` makes one move: it lets a step go, posts for a seat, or picks a
speaker. So a case that calls no model takes the same course every time.
"""
