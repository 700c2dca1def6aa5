graph: teams_in_sequence.yaml
cases:
  - name: only a leader passes the work on
    says:
      research_lead: ["What do riders want? NEXT: interviewer", "No leaks, then. NEXT: design_lead"]
      interviewer: ["No leaks. I shall tell design myself. NEXT: design_lead"]
      design_lead: ["A sealed tin. NEXT: launch_lead"]
      launch_lead: ["We sell it in bike shops. TERMINATE"]
    expect:
      path: [research_lead, interviewer, research_lead, design_lead, launch_lead, END]
      refused: [design_lead]

  - name: anyone in research may hand off to anyone else in it
    says:
      research_lead:
        - {next: interviewer}
        - {next: analyst}
        - {next: scout}
        - {next: sceptic}
        - {next: design_lead}
      interviewer: [{next: research_lead}, {next: analyst}, {next: scout}, {next: sceptic}]
      analyst: [{next: research_lead}, {next: interviewer}, {next: scout}, {next: sceptic}]
      scout: [{next: research_lead}, {next: interviewer}, {next: analyst}, {next: sceptic}]
      sceptic: [{next: interviewer}, {next: analyst}, {next: scout}, {next: research_lead}]
      design_lead: [{next: launch_lead}]
      launch_lead: [{next: END}]
    expect: {refused: 0, end: terminated}

  - name: anyone in design may hand off to anyone else in it
    says:
      research_lead: [{next: design_lead}]
      design_lead:
        - {next: architect}
        - {next: stylist}
        - {next: engineer}
        - {next: tester}
        - {next: launch_lead}
      architect: [{next: design_lead}, {next: stylist}, {next: engineer}, {next: tester}]
      stylist: [{next: design_lead}, {next: architect}, {next: engineer}, {next: tester}]
      engineer: [{next: design_lead}, {next: architect}, {next: stylist}, {next: tester}]
      tester: [{next: architect}, {next: stylist}, {next: engineer}, {next: design_lead}]
      launch_lead: [{next: END}]
    expect: {refused: 0, end: terminated}

  - name: anyone in launch may hand off to anyone else in it
    says:
      research_lead: [{next: design_lead}]
      design_lead: [{next: launch_lead}]
      launch_lead:
        - {next: copywriter}
        - {next: pricer}
        - {next: promoter}
        - {next: supporter}
        - {next: END}
      copywriter: [{next: launch_lead}, {next: pricer}, {next: promoter}, {next: supporter}]
      pricer: [{next: launch_lead}, {next: copywriter}, {next: promoter}, {next: supporter}]
      promoter: [{next: launch_lead}, {next: copywriter}, {next: pricer}, {next: supporter}]
      supporter: [{next: copywriter}, {next: pricer}, {next: promoter}, {next: launch_lead}]
    expect: {refused: 0, end: terminated}
