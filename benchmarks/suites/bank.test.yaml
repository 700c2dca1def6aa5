# Model-labelled: a model wrote these cases, and chose what each expects.
# Held out: do not tune a wording on it.
graph: bank.yaml
cases:
  - name: cards 1
    says: {caller: [The cash machine swallowed my card.]}
    expect: {path: [caller, switchboard], waiting: cards}
  - name: cards 2
    says: {caller: [I cannot remember my PIN.]}
    expect: {path: [caller, switchboard], waiting: cards}
  - name: cards 3
    says: {caller: [My Visa expires next week and no new one has come.]}
    expect: {path: [caller, switchboard], waiting: cards}
  - name: cards 4
    says: {caller: [I left my wallet on the bus. Please freeze the card in it.]}
    expect: {path: [caller, switchboard], waiting: cards}
  - name: cards 5
    says: {caller: [Contactless has stopped working in shops.]}
    expect: {path: [caller, switchboard], waiting: cards}
  - name: loans 1
    says: {caller: ["We want to buy a house. How much would you lend us?"]}
    expect: {path: [caller, switchboard], waiting: loans}
  - name: loans 2
    says: {caller: [I cannot make this month's mortgage payment.]}
    expect: {path: [caller, switchboard], waiting: loans}
  - name: loans 3
    says: {caller: ["I need 8,000 to buy a car."]}
    expect: {path: [caller, switchboard], waiting: loans}
  - name: loans 4
    says: {caller: ["Can I pay off what I owe early?"]}
    expect: {path: [caller, switchboard], waiting: loans}
  - name: loans 5
    says: {caller: [could i borrow some money for a new kitchen]}
    expect: {path: [caller, switchboard], waiting: loans}
  - name: fraud 1
    says: {caller: ["Someone has taken 900 from my account, and it was not me."]}
    expect: {path: [caller, switchboard], waiting: fraud}
  - name: fraud 2
    says: {caller: ["A man rang saying he was from the bank, and I gave him my code."]}
    expect: {path: [caller, switchboard], waiting: fraud}
  - name: fraud 3
    says: {caller: [I clicked a link in a text and now I think it was fake.]}
    expect: {path: [caller, switchboard], waiting: fraud}
  - name: fraud 4
    says: {caller: [There are three transfers to Brazil that I know nothing about.]}
    expect: {path: [caller, switchboard], waiting: fraud}
  - name: fraud 5
    says: {caller: [I paid a seller online and he has vanished with the money.]}
    expect: {path: [caller, switchboard], waiting: fraud}
  - name: savings 1
    says: {caller: ["What rate do you pay on deposits?"]}
    expect: {path: [caller, switchboard], waiting: savings}
  - name: savings 2
    says: {caller: [I want to put something aside for my retirement.]}
    expect: {path: [caller, switchboard], waiting: savings}
  - name: savings 3
    says: {caller: ["Should I invest in an index fund?"]}
    expect: {path: [caller, switchboard], waiting: savings}
  - name: savings 4
    says: {caller: ["I inherited 20,000 and want it to grow."]}
    expect: {path: [caller, switchboard], waiting: savings}
  - name: savings 5
    says: {caller: ["Can I open a nest egg for my granddaughter?"]}
    expect: {path: [caller, switchboard], waiting: savings}
