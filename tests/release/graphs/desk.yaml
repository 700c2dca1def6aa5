speakers:
  customer: {kind: human}
  billing: {tools: pay, sets: paid, memory: {kind: summary, max_tokens: 48}}
  team: {kind: graph, graph: team.yaml}
  notes: {kind: script, replies: Noted., audience: billing}
variables: {paid: 0}
transitions:
  customer: [billing, END]
  billing: [customer, team, {to: notes, when: "vars.paid > 0"}]
  team: customer
  notes: customer
tools:
  pay: "till:pay"
routing: {on_illegal: manual, on_missing: [select, back]}
limits: {max_unattended_turns: 9}
