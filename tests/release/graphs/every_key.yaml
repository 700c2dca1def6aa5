# Every key of a graph file, with names spelt in more than one way.
name: every key
description: Sets everything.
start: night nurse
task: Talk about {{Topic}}.
opening: "Hello. NEXT: writer"
model:
  name: large
  provider: local
  temperature: 0.5
  top_p: 0.9
  seed: 7
  max_output_tokens: 100
  reasoning_effort: low
  starts_in_reasoning: true
  context_tokens: 4000
  system_role: false
  prices: {input: 1, output: 2, cached: 0.5}
  fallback: {name: small, temperature: 0, prices: {input: 0, output: 0}}
memory: {max_messages: 4}
variables: {topic: tea, amount: 0, rate: 1.5, ok: false, tags: [a], more: {deep: [1]}}
speakers:
  Night Nurse: {kind: script, replies: [One., Two.], description: Starts., audience: []}
  writer:
    instructions: Write on {{topic}}. {{history}}
    model: {temperature: 1, fallback: {provider: other, prices: {input: 3, output: 4}}}
    memory: full_raw
    tools: [pay, files, remote, offered]
    sets: [AMOUNT]
    routing: {hints: false, on_missing: [{fallback: REVIEWER}, stop]}
  reviewer: {memory: {kind: summary, max_tokens: 300, format: text}, audience: [staff, writer]}
  审稿人: {memory: {max_tokens: 99}, model: tiny, audience: "*"}
  counter: {kind: function, call: "till:greet", memory: {format: json}, sets: ok}
  approver: {kind: human, timeout: 1h30m, on_timeout: night-nurse, sets: [ok, rate]}
  signer: {kind: human, require_next: true, timeout: 90}
  guest: {kind: human, require_next: false, timeout: 2d, on_timeout: terminate}
  team: {kind: graph, graph: team.yaml}
  payer: {kind: function, call: offered}
teams:
  Staff: [reviewer, approver, 审稿人]
transitions:
  "*": [{to: writer, when: "turns < 9"}]
  night_nurse: ["*", {to: counter, max: 2}]
  writer: [reviewer, writer, signer, guest, team]
  approver: [payer, Night Nurse]
  signer: [{to: END, when: vars.ok}, {to: END, when: "text == 'bye'", max: 1}]
  guest: END
forbidden:
  Night Nurse: [payer, guest]
  payer: writer
tools:
  pay: {call: "till:pay", description: Pays., timeout: 5s}
  files: {mcp: {command: [python, files.py], pass_env: HOME, only: [read]}}
  remote: {mcp: {url: "http://127.0.0.1:9/mcp", api_key_env: KEY}}
  offered: offered
routing: {on_illegal: [back, random, manual], seed: 3}
rules:
  - {to: payer, through: approver}
  - {from: writer, to: PAYER, through: Approver}
limits: {max_turns: 30, max_total_tokens: 9000, max_cost: 2.5, max_duration: 1w}
