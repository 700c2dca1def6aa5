graph: support_desk.yaml
cases:
  - name: a refund waits for the approver
    says:
      customer: [{text: Please refund order 77., next: billing}]
      billing:
        - {tool: find_order, arguments: {number: "77"}}
        - &refund {tool: refund, arguments: {order: "77", amount: 129}}
    results: {refund: []}  # so the real one never runs
    expect: {waiting: approver, ran: [find_order], variables: {order: "77", amount: 129}}

  - name: an approved refund is paid
    says:
      customer: [{text: It is broken., next: triage}, Order 77., {text: Thanks., next: triage}]
      triage: ["Billing can help. NEXT: billing", "Goodbye. TERMINATE"]
      billing: ["Which order? NEXT: customer", *refund, "It is on its way. NEXT: customer"]
      approver: [{approve: true}]
    results: {refund: [We have refunded 129.00 euros.]}
    expect:
      path: [customer, triage, billing, customer, billing, customer, triage]
      ran: [refund]
      end: terminated

  - name: a denial pays nothing, and nor does silence
    says:
      customer: [{text: Refund order 77., next: billing}]
      billing: [*refund, *refund, "I could not refund it. NEXT: triage"]
      approver: [{approve: false, text: It was used.}, {timeout: true}]
      triage: ["Is there anything else? NEXT: customer"]
    results: {refund: []}
    expect: {called: [refund, refund], ran: [], waiting: customer}
