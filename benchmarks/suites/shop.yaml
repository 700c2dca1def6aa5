description: A shop's front desk, which may also end the conversation.
model: {max_output_tokens: 150}

speakers:
  customer: {kind: human}
  desk:
    instructions: You are the front desk of an online shop. Greet the customer in one sentence, and pass them to the right department.
  billing: {kind: human, description: "Charges, invoices and refunds"}
  shipping: {kind: human, description: "Deliveries, tracking and lost parcels"}
  technical: {kind: human, description: Faults in a product or in the app}
  accounts: {kind: human, description: "Passwords, logins and personal details"}

transitions:
  customer: [desk]
  desk: [billing, shipping, technical, accounts, END]
  billing: [END]
  shipping: [END]
  technical: [END]
  accounts: [END]
