description: A payment goes out once two of three people have signed. It runs with no model.

speakers:
  clerk:
    kind: script
    replies: ["Invoice 4471 is due: 18,400 for the new roof. Please sign, or refuse."]
  signers: {kind: parallel, speakers: [finance, legal, director], join: 2}
  finance: {kind: human, output: {sign: boolean}, timeout: 3d}
  legal: {kind: human, output: {sign: boolean}, timeout: 3d}
  director: {kind: human, output: {sign: boolean}, timeout: 3d}
  bank:
    kind: script
    replies: [Two have signed. The invoice is paid.]
  archive:
    kind: script
    replies: [It did not get two signatures. Nothing is paid.]

# `join` counts replies, whatever they say. The guards count the signatures among them.
transitions:
  clerk: [signers]
  signers:
    - {to: bank, when: "replies.filter(r, r.data.sign).size() >= 2"}
    - {to: archive, when: "replies.filter(r, r.data.sign).size() < 2"}
  bank: [END]
  archive: [END]

rules:
  - {to: bank, through: signers}
