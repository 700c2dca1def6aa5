# Model-labelled: a model wrote these cases, and chose what each expects.
graph: hotel.yaml
cases:
  - name: Housekeeping 1
    says: {Guest: ["Could we have two more towels in 214?"]}
    expect: {path: [Guest, Reception], waiting: Housekeeping}
  - name: Housekeeping 2
    says: {Guest: [Nobody has made up our room today.]}
    expect: {path: [Guest, Reception], waiting: Housekeeping}
  - name: Housekeeping 3
    says: {Guest: [We have run out of shampoo.]}
    expect: {path: [Guest, Reception], waiting: Housekeeping}
  - name: Housekeeping 4
    says: {Guest: ["I spilled wine on the bed, and need fresh linen."]}
    expect: {path: [Guest, Reception], waiting: Housekeeping}
  - name: Maintenance 1
    says: {Guest: [The shower is leaking all over the floor.]}
    expect: {path: [Guest, Reception], waiting: Maintenance}
  - name: Maintenance 2
    says: {Guest: ["It is freezing in here, the radiator stays cold."]}
    expect: {path: [Guest, Reception], waiting: Maintenance}
  - name: Maintenance 3
    says: {Guest: [The lamp by the bed does not work.]}
    expect: {path: [Guest, Reception], waiting: Maintenance}
  - name: Maintenance 4
    says: {Guest: [Our balcony door is stuck.]}
    expect: {path: [Guest, Reception], waiting: Maintenance}
  - name: Kitchen 1
    says: {Guest: ["I would like a club sandwich and a beer, please."]}
    expect: {path: [Guest, Reception], waiting: Kitchen}
  - name: Kitchen 2
    says: {Guest: ["Can we get breakfast in the room at seven?"]}
    expect: {path: [Guest, Reception], waiting: Kitchen}
  - name: Kitchen 3
    says: {Guest: ["Do you have any vegan dishes tonight?"]}
    expect: {path: [Guest, Reception], waiting: Kitchen}
  - name: Kitchen 4
    says: {Guest: ["A pot of coffee for two, room 31."]}
    expect: {path: [Guest, Reception], waiting: Kitchen}
  - name: Concierge 1
    says: {Guest: [I need a taxi to the airport at six tomorrow.]}
    expect: {path: [Guest, Reception], waiting: Concierge}
  - name: Concierge 2
    says: {Guest: ["Can you get us seats for the opera?"]}
    expect: {path: [Guest, Reception], waiting: Concierge}
  - name: Concierge 3
    says: {Guest: [We want a guided walk through the old town.]}
    expect: {path: [Guest, Reception], waiting: Concierge}
  - name: Concierge 4
    says: {Guest: ["Is there a boat trip that we could join on Sunday?"]}
    expect: {path: [Guest, Reception], waiting: Concierge}
  - name: Reservations 1
    says: {Guest: [I want to stay two more nights.]}
    expect: {path: [Guest, Reception], waiting: Reservations}
  - name: Reservations 2
    says: {Guest: [Please cancel my booking for next month.]}
    expect: {path: [Guest, Reception], waiting: Reservations}
  - name: Reservations 3
    says: {Guest: ["Do you have a double room free on 3 May?"]}
    expect: {path: [Guest, Reception], waiting: Reservations}
  - name: Reservations 4
    says: {Guest: ["We are coming a day later than planned. Can you move our dates?"]}
    expect: {path: [Guest, Reception], waiting: Reservations}
