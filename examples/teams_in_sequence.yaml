description: Three teams of five work in sequence. Only a leader can pass the work on.
task: Take a lunch box for cyclists from idea to launch. Keep every turn to two sentences.

speakers:
  research_lead:
    description: Leads the research team
    instructions: >-
      Find out what customers need, by hearing each of your team once.
      Then sum up and hand off to design_lead.
  interviewer: {instructions: "Say what customers say they want."}
  analyst: {instructions: "Say how large the market is."}
  scout: {instructions: "Say what competitors offer."}
  sceptic: {instructions: "Say the weakest assumption so far."}

  design_lead:
    description: Leads the design team
    instructions: >-
      Turn the findings into a product, by hearing each of your team once.
      Then sum up and hand off to launch_lead.
  architect: {instructions: "Say how it should work."}
  stylist: {instructions: "Say how it should look."}
  engineer: {instructions: "Say what it costs to make."}
  tester: {instructions: "Say how it could fail."}

  launch_lead:
    description: Leads the launch team
    instructions: >-
      Work out how to sell the product, by hearing each of your team once.
      Then sum up the whole plan and finish.
  copywriter: {instructions: "Say a name and a slogan."}
  pricer: {instructions: "Say a price, with the reason."}
  promoter: {instructions: "Say where to find the first buyers."}
  supporter: {instructions: "Say the question that buyers will ask most."}

# Within a team, anyone may hand off to anyone.
teams:
  research: [research_lead, interviewer, analyst, scout, sceptic]
  design: [design_lead, architect, stylist, engineer, tester]
  launch: [launch_lead, copywriter, pricer, promoter, supporter]

transitions:
  research_lead: design_lead
  design_lead: launch_lead
  launch_lead: END

limits: {max_turns: 30}
