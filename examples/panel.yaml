description: A writer, three reviewers who read at the same time, and a vote.
task: Write a two-sentence announcement that the office is closed on Friday.

speakers:
  writer:
    description: Writes and revises the text
    instructions: Write the text, or revise it as the reviewers ask. Reply with the text alone.
    routing: {hints: false}  # it always hands to the panel
  panel: {kind: parallel, speakers: [style, facts, legal]}
  style:
    instructions: You review the writer's latest draft for style. Say why it is clear and polite, or why not.
    output: {text: string, ok: boolean}
  facts:
    instructions: You review the writer's latest draft for facts. Say why it matches the task, or why not.
    output: {text: string, ok: boolean}
  legal:
    instructions: You review the writer's latest draft for risks. Say why it is safe to publish, or why not.
    output: {text: string, ok: boolean}
  publisher:
    kind: script
    replies: [The panel has passed it. It goes out today.]

transitions:
  writer: [panel]
  panel:
    - {to: publisher, when: "replies.filter(r, r.data.ok).size() >= 2"}
    - {to: writer, when: "replies.filter(r, r.data.ok).size() < 2"}
  publisher: [END]

rules:
  - {to: publisher, through: panel}

limits: {max_turns: 9}
