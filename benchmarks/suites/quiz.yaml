description: A quiz team. Its captain picks who answers, and that player tells the host.
model: {max_output_tokens: 150}

speakers:
  host: {kind: human, description: Asks the questions and hears the answers}
  captain:
    description: Takes over if a player does not know the answer
    instructions: You are the captain of a quiz team. Ask the player who knows the subject best to answer the host's last question.
  Ada: {description: Knows science, instructions: &player You play in a quiz team. Answer the host's last question in one sentence.}
  Bo: {description: Knows sport, instructions: *player}
  Cleo: {description: Knows music, instructions: *player}

transitions:
  host: [captain, END]
  captain: [Ada, Bo, Cleo]
  Ada: [host, captain]
  Bo: [host, captain]
  Cleo: [host, captain]
