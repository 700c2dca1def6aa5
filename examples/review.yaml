description: Write, review, approve. After at most three revisions, a person decides.
task: Write a two-sentence announcement that the office is closed on Friday.

speakers:
  writer:
    description: Writes and revises the text
    instructions: Write the text, or revise it as you were asked. Reply with the text alone.
  reviewer:
    description: Checks the text
    instructions: >-
      If the text is clear and correct, say so and hand off to the approver. Otherwise say what to
      change, and hand off to the writer.
  approver:
    kind: human
    description: Has the last word

transitions:
  writer: [reviewer]
  reviewer: [{to: writer, max: 3}, approver]
  approver: [writer, END]

rules:
  - {to: END, through: approver}

limits: {max_turns: 30}
