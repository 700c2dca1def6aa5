# Run it with `nextspeaker run`, and check your edits with `nextspeaker check`.
#
# These speakers read from scripts, so it runs with no model. To have a model speak, replace a
# speaker's `kind` and `replies` with `instructions: ...`, and set NEXTSPEAKER_MODEL and either
# OPENAI_API_KEY or OPENAI_BASE_URL.
task: Write a slogan for a bakery.

speakers:
  writer:
    description: Writes and revises the slogan
    kind: script
    replies:
      - "Bread. It is food. NEXT: publisher"  # no such edge, so this is refused and repaired
      - "Baked at dawn, gone by noon. NEXT: editor"
  editor:
    description: Approves the slogan or sends it back
    kind: script
    replies:
      - "True, but dull. Make me hungry. NEXT: writer"
      - "That will do nicely. NEXT: publisher"
  publisher:
    description: Prints the approved slogan
    kind: script
    replies: ["It goes on the window today."]

# Who may hand off to whom. Nothing else can happen, whatever a speaker says.
transitions:
  writer: [editor]
  editor: [writer, publisher]
  publisher: [END]

limits: {max_turns: 10}
