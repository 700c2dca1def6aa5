description: A reviewer sends a notice back to its writer until it can be published.
task: Write a notice for the staff of an office.
model: {max_output_tokens: 150}

speakers:
  writer: {kind: human, description: Rewrites a notice that is rude or unfinished}
  reviewer:
    instructions: You review the writer's latest notice. Say in one sentence whether it is polite and finished.
  publisher: {kind: human, description: Publishes a notice that is polite and finished}

transitions:
  writer: [reviewer]
  reviewer: [writer, publisher]
  publisher: [END]
