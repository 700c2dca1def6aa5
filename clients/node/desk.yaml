description: A refund desk whose order lookup and payments are in desk.js.
start: customer
variables: {order: ""}

speakers:
  customer:
    kind: human
    description: The customer. Hand off to them to ask or to answer
  billing:
    instructions: >-
      You work at a shop's refund desk. Get the order number from the customer, and look it up. If
      they want a refund for an order that exists, hand off to the approver. Never promise one.
    tools: [find_order]
    output: {text: string, order: string}
    sets: [order]
    routing: {on_missing: {fallback: customer}, on_illegal: {fallback: customer}}
  approver:
    kind: human
    description: Decides on a refund
    timeout: 1d
    on_timeout: billing
  payments: {kind: remote, call: payments}

transitions:
  customer: [billing]
  billing: [customer, {to: approver, when: "vars.order != ''"}]
  approver: [payments, billing]
  payments: [END]

# Both names are offered by desk.config.yaml, so this file could also be sent with PutGraph.
tools:
  find_order: {call: find_order}

rules:
  - {to: payments, through: approver}
