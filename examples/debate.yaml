description: Two debaters may think aloud for a turn before they answer. A judge decides.
task: "The motion: cities should make public transport free."

speakers:
  proposer:
    description: Argues for the motion
    instructions: >-
      Argue for the motion in three sentences. If you need to think first, think aloud and name
      yourself next. After two rounds, hand off to the judge.
  opposer:
    description: Argues against the motion
    instructions: >-
      Argue against the motion in three sentences. If you need to think first, think aloud and name
      yourself next. After two rounds, hand off to the judge.
  judge:
    description: Gives the verdict, which ends the debate
    instructions: Say who argued better, and why, in three sentences.

# A speaker can keep the floor only if it has an edge to itself.
transitions:
  proposer: [proposer, opposer, judge]
  opposer: [opposer, proposer, judge]
  judge: [END]

limits: {max_turns: 12}
