# Every kind of speaker, tool and edge, with no key that has a default.
speakers:
  model: {tools: [lookup, server]}
  script: {kind: script, replies: Hello.}
  function: {kind: function, call: "till:greet"}
  person: {kind: human}
  team: {kind: graph, graph: team.yaml}
tools:
  lookup: "till:pay"
  server: {mcp: {command: server}}
