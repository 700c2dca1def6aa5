speakers:
  boss: {kind: human}
  clerk: {kind: function, call: "till:greet"}
transitions: {boss: clerk}
