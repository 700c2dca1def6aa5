# Model-labelled: a model wrote these cases, and chose what each expects.
graph: helpline.yaml
cases:
  - name: it_support 1
    says: {employee: [My laptop shows a blue screen at every start.]}
    expect: {path: [employee, triage_bot], waiting: it_support}
  - name: it_support 2
    says: {employee: [The wifi drops every ten minutes.]}
    expect: {path: [employee, triage_bot], waiting: it_support}
  - name: it_support 3
    says: {employee: ["Can I get Photoshop installed?"]}
    expect: {path: [employee, triage_bot], waiting: it_support}
  - name: it_support 4
    says: {employee: [The printer on floor 2 only prints blank pages.]}
    expect: {path: [employee, triage_bot], waiting: it_support}
  - name: it_support 5
    says: {employee: [Outlook has stopped syncing my mail.]}
    expect: {path: [employee, triage_bot], waiting: it_support}
  - name: payroll 1
    says: {employee: [I was paid 300 less than usual this month.]}
    expect: {path: [employee, triage_bot], waiting: payroll}
  - name: payroll 2
    says: {employee: ["Where can I download my March payslip?"]}
    expect: {path: [employee, triage_bot], waiting: payroll}
  - name: payroll 3
    says: {employee: [My tax code looks wrong.]}
    expect: {path: [employee, triage_bot], waiting: payroll}
  - name: payroll 4
    says: {employee: [I still have not been reimbursed for my train tickets.]}
    expect: {path: [employee, triage_bot], waiting: payroll}
  - name: payroll 5
    says: {employee: ["When is the bonus paid out?"]}
    expect: {path: [employee, triage_bot], waiting: payroll}
  - name: human_resources 1
    says: {employee: ["How many weeks of parental leave do I get?"]}
    expect: {path: [employee, triage_bot], waiting: human_resources}
  - name: human_resources 2
    says: {employee: [My manager keeps shouting at me in meetings.]}
    expect: {path: [employee, triage_bot], waiting: human_resources}
  - name: human_resources 3
    says: {employee: [I would like to change my contract to four days a week.]}
    expect: {path: [employee, triage_bot], waiting: human_resources}
  - name: human_resources 4
    says: {employee: ["Can I carry unused holiday into next year?"]}
    expect: {path: [employee, triage_bot], waiting: human_resources}
  - name: human_resources 5
    says: {employee: ["What is my notice period?"]}
    expect: {path: [employee, triage_bot], waiting: human_resources}
  - name: facilities 1
    says: {employee: [My badge does not open the front door.]}
    expect: {path: [employee, triage_bot], waiting: facilities}
  - name: facilities 2
    says: {employee: [I need a parking space from Monday.]}
    expect: {path: [employee, triage_bot], waiting: facilities}
  - name: facilities 3
    says: {employee: [The ceiling is dripping near the kitchen.]}
    expect: {path: [employee, triage_bot], waiting: facilities}
  - name: facilities 4
    says: {employee: ["Could I have a standing desk?"]}
    expect: {path: [employee, triage_bot], waiting: facilities}
  - name: facilities 5
    says: {employee: [The lift is stuck on the third floor again.]}
    expect: {path: [employee, triage_bot], waiting: facilities}
