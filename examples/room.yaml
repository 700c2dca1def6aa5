description: Any number of people share one seat, and a model keeps track of who wants what.
task: Agree on where to have lunch.

speakers:
  room:
    kind: human
    description: Everyone who is coming to lunch
  host:
    instructions: >-
      Several people are talking. Say in two sentences who wants what, by name, and propose a place
      that suits them all.

# Each person posts with their own `author`. With `keep_floor`, the host does not answer yet.
transitions:
  room: [host, END]
  host: [room]

memory: {kind: summary, max_tokens: 1024}
