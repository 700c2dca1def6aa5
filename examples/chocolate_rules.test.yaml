graph: chocolate_rules.yaml
cases:
  # With no `says`, the functions themselves play.
  - name: the players find the total
    variables: {A0: 1, A1: 1, A2: 1, B0: 2, B1: 2, B2: 2, C0: 5, C1: 5, C2: 5}
    expect: {said: The total is 24., refused: [C0], end: terminated}

  - name: a player who names nobody ends the game
    says: {A0: [I hold 2.]}
    expect: {path: [A0], end: no_handoff}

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
