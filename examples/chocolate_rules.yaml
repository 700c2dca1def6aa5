description: The chocolate game, played by Python functions. It needs no model.
task: >-
  Nine players in teams A, B and C each hold 1 to 5 chocolates. Find the total. Members talk only
  within their team; the leaders A0, B0 and C0 also talk to each other.

# Each player's secret, which `nextspeaker demo` draws anew, and the game's pace.
variables:
  {A0: 2, A1: 5, A2: 1, B0: 4, B1: 3, B2: 3, C0: 1, C1: 2, C2: 4, seconds_to_think: 0.0}

speakers:
  A0: &player {kind: function, call: "chocolate_players:play"}
  A1: *player
  A2: *player
  B0: *player
  B1: *player
  B2: *player
  C0: *player
  C1: *player
  C2: *player

teams:
  A: [A0, A1, A2]
  B: [B0, B1, B2]
  C: [C0, C1, C2]

transitions:
  A0: [B0, C0]
  B0: [A0, C0]
  C0: [A0, B0]

# Every player names who is next. One who names a player out of reach is sent that way.
routing: {on_illegal: toward, on_missing: stop}

limits: {max_turns: 20}
