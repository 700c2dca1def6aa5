description: Write, review, approve. After at most three revisions, a person decides.
task: Write a two-sentence announcement that the office is closed on Friday.

speakers:
  writer:
    description: Writes and revises the text
    instructions: Write the text, or revise it as you were asked. Reply with the text alone.
  reviewer:
    description: Checks the text
    instructions: Accept the text if it is clear and correct. Otherwise say what to change.
    output: {text: string, verdict: [accept, revise]}
    routing: {hints: false}  # the verdict decides
  approver:
    kind: human
    description: Has the last word

transitions:
  writer: [reviewer]
  reviewer:
    - {to: writer, when: "data.verdict == 'revise' && visits.reviewer <= 3"}
    - {to: approver, when: "data.verdict == 'accept' || visits.reviewer > 3"}
  approver: [writer, END]

rules:
  - {to: END, through: approver}

limits: {max_turns: 30}
