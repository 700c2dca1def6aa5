description: A support desk that looks orders up, and refunds only what a person has approved.
start: customer

# Set by billing's tool, from the shop's own records. No model or customer can choose them.
variables: {order: "", amount: 0.0}

speakers:
  customer:
    kind: human
    description: The customer. Hand off to them to ask or to answer
    routing: {on_missing: [back, select, {fallback: triage}]}
  triage:
    description: Finds out what the customer needs
    instructions: >-
      You work at a shop's support desk. Answer general questions briefly. Pass anything about an
      order, a payment or a refund to billing. When the customer needs nothing more, say goodbye
      and finish.
  billing:
    description: Looks up orders, and makes refunds
    instructions: >-
      Get the order number from the customer, and look it up. If they want a refund, make it, and
      tell them how that went. Never promise a refund before it has been made.
    tools: [find_order, refund]
    sets: [order, amount]
  approver:
    kind: human
    description: Decides on refunds
    timeout: 1d  # silence denies

transitions:
  customer: [triage, billing]
  triage: [customer, billing, END]
  billing: [customer, triage]

# When a model names nobody, and no other model can tell, the customer speaks.
routing:
  on_missing: [select, {fallback: customer}]
  on_illegal: [toward, select, {fallback: customer}]

tools:
  find_order: {call: "shop:find_order", timeout: 10s}
  # The approver is shown the very order and amount that will be paid.
  refund: {call: "shop:refund_order", approve: {by: approver}}

# Proved when the file loads: no refund runs without an approval of its own.
rules:
  - {to: refund, through: approver}

limits: {max_turns: 60, max_unattended_turns: 8}
