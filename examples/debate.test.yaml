graph: debate.yaml
cases:
  - name: each side may think aloud first
    says:
      proposer: ["Let me think. NEXT: proposer", "It cuts traffic. NEXT: opposer", "I rest. NEXT: judge"]
      opposer: ["Let me think. NEXT: opposer", "Someone pays. NEXT: proposer"]
      judge: [The proposer argued better.]
    expect: {path: [proposer, proposer, opposer, opposer, proposer, judge], end: completed}

  - name: only the judge ends the debate
    says:
      proposer: ["It cuts traffic. NEXT: opposer"]
      opposer: ["I have won. TERMINATE"]
      judge: [The opposer argued better.]
    expect: {path: [proposer, opposer, judge], refused: [END]}
