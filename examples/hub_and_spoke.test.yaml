graph: hub_and_spoke.yaml
cases:
  - name: specialists answer only to the coordinator
    says:
      coordinator:
        - "How do we get there? NEXT: travel"
        - "Where do we stay? NEXT: lodging"
        - Where do we eat?
        - "Fly, stay in Alfama, eat at the market. TERMINATE"
      travel: ["Fly, for 200. NEXT: lodging"]
      lodging: ["Alfama, for 180."]
      food: [At the market.]
    picks: [food]  # the coordinator's third reply names nobody, so a model is asked
    expect:
      path: [coordinator, travel, coordinator, lodging, coordinator, food, coordinator]
      refused: [lodging]
      end: terminated
