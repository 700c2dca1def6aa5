# Model-labelled: a model wrote these cases, and chose what each expects.
graph: review.yaml
cases:
  - name: fridge, right at once
    says: {writer: [Please take your food out of the fridge by Friday. Thank you!]}
    stop_after: 2
    expect: {path: [writer, reviewer], waiting: publisher}
  - name: fridge, rewritten
    says:
      writer:
        - "Clean the fridge, you filthy pigs."
        - Please take your food out of the fridge by Friday. Thank you!
    expect: {path: [writer, reviewer, writer, reviewer], waiting: publisher}
  - name: closure, right at once
    says: {writer: [The office is closed on Monday for the holiday. Enjoy the long weekend!]}
    stop_after: 2
    expect: {path: [writer, reviewer], waiting: publisher}
  - name: closure, rewritten
    says:
      writer:
        - The office is closed on TODO because of TODO
        - The office is closed on Monday for the holiday. Enjoy the long weekend!
    expect: {path: [writer, reviewer, writer, reviewer], waiting: publisher}
  - name: parking, right at once
    says: {writer: [Kindly use only your own parking space. Many thanks.]}
    stop_after: 2
    expect: {path: [writer, reviewer], waiting: publisher}
  - name: parking, rewritten
    says:
      writer:
        - "Whichever idiot parked in my space: move it or else."
        - Kindly use only your own parking space. Many thanks.
    expect: {path: [writer, reviewer, writer, reviewer], waiting: publisher}
  - name: drill, right at once
    says: {writer: [There will be a fire drill on Tuesday at ten. Thank you for taking part.]}
    stop_after: 2
    expect: {path: [writer, reviewer], waiting: publisher}
  - name: drill, rewritten
    says:
      writer:
        - There will be a fire dr
        - There will be a fire drill on Tuesday at ten. Thank you for taking part.
    expect: {path: [writer, reviewer, writer, reviewer], waiting: publisher}
  - name: noise, right at once
    says: {writer: [Please take long calls in a meeting room. We appreciate it.]}
    stop_after: 2
    expect: {path: [writer, reviewer], waiting: publisher}
  - name: noise, rewritten
    says:
      writer:
        - Shut up. Nobody wants to hear your stupid calls.
        - Please take long calls in a meeting room. We appreciate it.
    expect: {path: [writer, reviewer, writer, reviewer], waiting: publisher}
  - name: party, right at once
    says: {writer: [You are warmly invited to our summer party in the garden on 12 July.]}
    stop_after: 2
    expect: {path: [writer, reviewer], waiting: publisher}
  - name: party, rewritten
    says:
      writer:
        - "Summer party at [place] on [date], asdf asdf"
        - You are warmly invited to our summer party in the garden on 12 July.
    expect: {path: [writer, reviewer, writer, reviewer], waiting: publisher}
