description: A bank's switchboard, which may also end the conversation.
model: {max_output_tokens: 150}

speakers:
  caller: {kind: human}
  switchboard:
    instructions: You answer first for a bank. Reassure the caller briefly, and put them through.
  cards: {kind: human, description: "Lost, blocked and new debit or credit cards, and PINs"}
  loans: {kind: human, description: "Mortgages, borrowing and repayments"}
  fraud: {kind: human, description: "Scams, and payments that the caller did not make"}
  savings: {kind: human, description: "Interest, investments and pensions"}

transitions:
  caller: [switchboard]
  switchboard: [cards, loans, fraud, savings, END]
  cards: [END]
  loans: [END]
  fraud: [END]
  savings: [END]
