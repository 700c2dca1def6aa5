description: A hotel's reception, which may also answer the guest itself.
model: {max_output_tokens: 150}

speakers:
  Guest: {kind: human, description: The person who is staying here}
  Reception:
    instructions: >-
      You work at the reception of the Hotel Aurora. Be warm and brief.
      Do not solve problems yourself: tell the guest who will help them.
  Housekeeping: {kind: human, description: "Cleans rooms, and brings towels, sheets and toiletries."}
  Maintenance: {kind: human, description: "Repairs whatever is broken, such as lights, taps and heating."}
  Kitchen: {kind: human, description: Takes orders for food and drink.}
  Concierge: {kind: human, description: "Books taxis, tours and tickets."}
  Reservations: {kind: human, description: "Makes, changes and cancels bookings of rooms."}

transitions:
  Guest: [Reception]
  Reception: [Guest, Housekeeping, Maintenance, Kitchen, Concierge, Reservations, END]
  Housekeeping: [END]
  Maintenance: [END]
  Kitchen: [END]
  Concierge: [END]
  Reservations: [END]
