# Run it with `nextspeaker test`. No model is called: `says` gives a speaker's replies, in order.
graph: starter.yaml
cases:
  - name: the writer cannot go round the editor
    says:
      writer: ["Bread. NEXT: publisher", "Baked at dawn. NEXT: editor"]
      editor: ["Too dull. NEXT: writer", "Good. NEXT: publisher"]
      publisher: [It is printed.]
    expect:
      path: [writer, editor, writer, editor, publisher]
      refused: 1
      end: completed
