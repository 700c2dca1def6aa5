description: A company's internal helpline, with no edge to END.
model: {max_output_tokens: 150}

speakers:
  employee: {kind: human}
  triage_bot:
    instructions: Read the employee's message, acknowledge it, and route it to the team that can help.
  it_support: {kind: human, description: "laptops, software, wifi, printers"}
  payroll: {kind: human, description: "salary, payslips, tax, expenses"}
  human_resources: {kind: human, description: "leave, contracts, complaints about colleagues"}
  facilities: {kind: human, description: "desks, parking, door badges, the building"}

transitions:
  employee: [triage_bot]
  triage_bot: [it_support, payroll, human_resources, facilities]
  it_support: [END]
  payroll: [END]
  human_resources: [END]
  facilities: [END]
