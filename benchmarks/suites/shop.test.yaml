# Model-labelled: a model wrote these cases, and chose what each expects.
graph: shop.yaml
cases:
  - name: billing 1
    says: {customer: [I was charged twice for one order.]}
    expect: {path: [customer, desk], waiting: billing}
  - name: billing 2
    says: {customer: ["Can you send me an invoice for last month?"]}
    expect: {path: [customer, desk], waiting: billing}
  - name: billing 3
    says: {customer: [I returned the shoes and still have no money back.]}
    expect: {path: [customer, desk], waiting: billing}
  - name: billing 4
    says: {customer: ["Why is there an extra fee of 12 euros on my card?"]}
    expect: {path: [customer, desk], waiting: billing}
  - name: billing 5
    says: {customer: [The price I paid is higher than the one on the page.]}
    expect: {path: [customer, desk], waiting: billing}
  - name: shipping 1
    says: {customer: ["Where is my parcel? It is a week late."]}
    expect: {path: [customer, desk], waiting: shipping}
  - name: shipping 2
    says: {customer: [The tracking number you gave me shows nothing.]}
    expect: {path: [customer, desk], waiting: shipping}
  - name: shipping 3
    says: {customer: [The courier left my box at the wrong house.]}
    expect: {path: [customer, desk], waiting: shipping}
  - name: shipping 4
    says: {customer: ["Can my order arrive before Friday?"]}
    expect: {path: [customer, desk], waiting: shipping}
  - name: shipping 5
    says: {customer: ["hi, ordered a lamp ten days ago and it still hasnt come"]}
    expect: {path: [customer, desk], waiting: shipping}
  - name: technical 1
    says: {customer: [The app crashes whenever I open it.]}
    expect: {path: [customer, desk], waiting: technical}
  - name: technical 2
    says: {customer: [My new headphones make no sound on the left.]}
    expect: {path: [customer, desk], waiting: technical}
  - name: technical 3
    says: {customer: [The screen of my tablet keeps flickering.]}
    expect: {path: [customer, desk], waiting: technical}
  - name: technical 4
    says: {customer: [I get error 500 when I press the search button.]}
    expect: {path: [customer, desk], waiting: technical}
  - name: technical 5
    says: {customer: [The kettle will not switch on at all!]}
    expect: {path: [customer, desk], waiting: technical}
  - name: accounts 1
    says: {customer: [I forgot my password.]}
    expect: {path: [customer, desk], waiting: accounts}
  - name: accounts 2
    says: {customer: [Please change the email address on my profile.]}
    expect: {path: [customer, desk], waiting: accounts}
  - name: accounts 3
    says: {customer: [I am locked out after too many tries to sign in.]}
    expect: {path: [customer, desk], waiting: accounts}
  - name: accounts 4
    says: {customer: [I got married and need to update my surname.]}
    expect: {path: [customer, desk], waiting: accounts}
  - name: accounts 5
    says: {customer: ["How do I delete my profile and all my data?"]}
    expect: {path: [customer, desk], waiting: accounts}
