graph: chocolate.yaml
cases:
  - name: a member reaches another team only through its leader
    says:
      A0: ["I hold 2. NEXT: A1", "We have 7 so far. NEXT: B0"]
      A1: ["I hold 5. NEXT: B0"]
      B0: ["The total is 11. TERMINATE"]
    expect: {path: [A0, A1, A0, B0], refused: [B0], end: terminated}

  - name: each team talks within itself
    says:
      A0: [{next: A1}, {next: A2}, {next: B0}]
      A1: [{next: A0}, {next: A2}]
      A2: [{next: A1}, {next: A0}]
      B0: [{next: B1}, {next: B2}, {next: C0}]
      B1: [{next: B0}, {next: B2}]
      B2: [{next: B1}, {next: B0}]
      C0: [{next: END}]
    expect: {refused: 0, end: terminated}

  - name: the leaders talk to each other, and team C within itself
    says:
      A0: [{next: C0}, {next: C0}, {next: END}]
      C0: [{next: C1}, {next: C2}, {next: B0}, {next: A0}]
      C1: [{next: C0}, {next: C2}]
      C2: [{next: C1}, {next: C0}]
      B0: [{next: A0}]
    expect: {refused: 0, end: terminated}
