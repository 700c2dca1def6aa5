graph: help_desk.yaml
cases:
  - name: the answer cites the page that was found
    labels: {customer: "42"}
    says:
      customer: ["How long is my kettle's guarantee?", {text: Thank you., next: END}]
      answerer: ["Three years [1]."]
    expect: {path: [customer, answerer, customer], cited: [kettles.md], end: terminated}
