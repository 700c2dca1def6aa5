graph: room.yaml
cases:
  - name: the host answers once everyone has spoken
    says:
      room:
        - {author: Ada, text: Noodles., keep_floor: true}
        - {author: Bo, text: Anything without meat.}
        - {author: Ada, text: Agreed., next: END}
      host: [The noodle bar suits you both.]
    expect: {path: [room, host, room], end: terminated}
