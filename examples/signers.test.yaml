graph: signers.yaml
cases:
  - name: two signatures pay the invoice
    says:
      finance: [{data: {sign: true}}]
      director: [{data: {sign: true}}]
    expect: {path: [clerk, signers, bank], end: completed}

  - name: one signature is not enough
    says:
      finance: [{data: {sign: true}}]
    expect: {path: [clerk], waiting: [legal, director]}

  - name: silence is no signature
    says:
      finance: [{data: {sign: true}}]
      legal: [{timeout: true}]
      director: [{timeout: true}]
    expect: {path: [clerk, signers, archive], said: {archive: Nothing is paid}}
