description: Nine models add up their secret counts of chocolates.
task: >-
  Nine players in teams A, B and C each hold 1 to 5 chocolates. Find the total. Members talk only
  within their team; the leaders A0, B0 and C0 also talk to each other.
  In your turn, say what you hold, repeat the tally of the counts so far, and hand off to someone
  who has not spoken or to a leader who can reach them. Whoever completes the tally writes
  "The total is N." and ends the conversation.

# Each player's secret. `nextspeaker demo` draws new ones.
variables: {A0: 2, A1: 5, A2: 1, B0: 4, B1: 3, B2: 3, C0: 1, C1: 2, C2: 4}

speakers:
  A0: {instructions: "You lead team A and hold {{A0}} chocolates."}
  A1: {instructions: "You are in team A and hold {{A1}} chocolates."}
  A2: {instructions: "You are in team A and hold {{A2}} chocolates."}
  B0: {instructions: "You lead team B and hold {{B0}} chocolates."}
  B1: {instructions: "You are in team B and hold {{B1}} chocolates."}
  B2: {instructions: "You are in team B and hold {{B2}} chocolates."}
  C0: {instructions: "You lead team C and hold {{C0}} chocolates."}
  C1: {instructions: "You are in team C and hold {{C1}} chocolates."}
  C2: {instructions: "You are in team C and hold {{C2}} chocolates."}

teams:
  A: [A0, A1, A2]
  B: [B0, B1, B2]
  C: [C0, C1, C2]

transitions:
  A0: [B0, C0]
  B0: [A0, C0]
  C0: [A0, B0]

limits: {max_turns: 20}
