# Model-labelled: a model wrote these cases, and chose what each expects.
graph: quiz.yaml
cases:
  - name: Ada, then Bo
    says:
      host:
        - "Which gas do plants take from the air?"
        - "How many players are in a football team?"
    stop_after: 6
    expect: {path: [host, captain, Ada, host, captain, Bo], waiting: host}
  - name: Bo, then Cleo
    says:
      host:
        - "Which tennis tournament is played on grass in London?"
        - "Who composed the Moonlight Sonata?"
    stop_after: 6
    expect: {path: [host, captain, Bo, host, captain, Cleo], waiting: host}
  - name: Cleo, then Ada
    says:
      host:
        - "How many strings does a violin have?"
        - "What is the chemical symbol of gold?"
    stop_after: 6
    expect: {path: [host, captain, Cleo, host, captain, Ada], waiting: host}
  - name: Ada, then Cleo
    says:
      host:
        - "Which planet is closest to the sun?"
        - "Which band sang Yellow Submarine?"
    stop_after: 6
    expect: {path: [host, captain, Ada, host, captain, Cleo], waiting: host}
  - name: Bo, then Ada
    says:
      host:
        - "How long is a marathon?"
        - "Which organ pumps blood?"
    stop_after: 6
    expect: {path: [host, captain, Bo, host, captain, Ada], waiting: host}
  - name: Cleo, then Bo
    says:
      host:
        - "Which singer was called the King of Pop?"
        - "In which game do you score a slam dunk?"
    stop_after: 6
    expect: {path: [host, captain, Cleo, host, captain, Bo], waiting: host}
