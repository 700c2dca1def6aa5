description: A coordinator consults specialists, who answer only to the coordinator.
task: Plan a weekend in Lisbon for two people, on 600 euros.

speakers:
  coordinator:
    description: Asks the questions and writes the final plan
    instructions: >-
      Ask one specialist one short question at a time. When you have heard from all three, write
      the plan in five lines and finish.
  travel:
    description: Knows flights, trains and getting around
    instructions: Answer the coordinator's question about transport in two sentences, with prices.
  lodging:
    description: Knows neighbourhoods and places to stay
    instructions: Answer the coordinator's question about lodging in two sentences, with prices.
  food:
    description: Knows markets and restaurants
    instructions: Answer the coordinator's question about food in two sentences, with prices.

transitions:
  coordinator: ["*", END]
  "*": [coordinator]

limits: {max_turns: 12}
