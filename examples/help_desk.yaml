description: Answers from a folder of help pages, cites them, and remembers a customer who comes back.
# To be remembered, run it twice with the same label: --label customer=42

knowledge:
  help: {path: help/}

speakers:
  customer: {kind: human}
  answerer:
    instructions: >-
      You work at a shop's help desk. Answer the customer's last question in one or two sentences,
      from the passages and from what they told you earlier. If neither has the answer, say so.
    knowledge: {collections: [help], top_k: 3}
    memory: {recall: {by: customer, top_k: 3}}
    routing: {hints: false}
    model: {max_output_tokens: 200}

transitions:
  customer: [answerer, END]
  answerer: [customer]
