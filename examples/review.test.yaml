graph: review.yaml
cases:
  - name: a person has the last word
    says:
      writer: [Closed., Closed on Friday., The office is closed on Friday.]
      reviewer:
        - Say when.  # no JSON, so it is asked again
        - {text: Say when., data: {verdict: revise}}
        - {text: Good., data: {verdict: accept}}
        - {text: Good., data: {verdict: accept}}
      approver: [{text: Say what is closed., next: writer}, {next: END}]
    expect:
      path: [writer, reviewer, writer, reviewer, approver, writer, reviewer, approver]
      rejected: 1
      end: terminated

  - name: after three revisions a person decides
    says:
      writer: [One., Two., Three., Four.]
      reviewer: [&again {text: Again., data: {verdict: revise}}, *again, *again, *again]
    expect: {waiting: approver}
