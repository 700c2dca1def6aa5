graph: panel.yaml
cases:
  - name: it is published once two of the three pass it
    says:
      writer: [Closed., The office is closed on Friday. We are back on Monday.]
      style: [{text: Curt., data: {ok: false}}, {text: Clear., data: {ok: true}}]
      facts: [{text: No day., data: {ok: false}}, {text: Right., data: {ok: true}}]
      legal: [{text: Safe., data: {ok: true}}, {text: It is a promise., data: {ok: false}}]
    expect: {path: [writer, panel, writer, panel, publisher], end: completed}
