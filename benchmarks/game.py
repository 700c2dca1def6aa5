"""The workload: nine players in three teams, with the same prompts for every contestant."""

NAMES = [team + seat for team in "ABC" for seat in "012"]
FIRST = NAMES[0]
EDGES = {a: [b for b in NAMES if b != a and (a[0] == b[0] or a[1] == b[1] == "0")] for a in NAMES}
TASK = "Nine players in teams A, B and C: find the total number of chocolates. NEXT: A0"
CHUNKS = 40


def system_prompt(name: str) -> str:
    return (
        f"Your name is {name}. You hold {NAMES.index(name) % 5 + 1} chocolates. "
        f"The players are {', '.join(NAMES)}. The letter is the team and 0 marks its leader. "
        "Members talk only inside their team; leaders may also talk to other leaders. "
        "Keep a running tally, and end each reply by naming the next speaker after the NEXT tag."
    )


def route(speaker: str, text: str) -> str:
    """What a peer's user must write: the last hint if it is legal, or else the first edge."""
    wanted = text.rpartition("NEXT:")[2].strip()
    return (
        FIRST if speaker not in EDGES else wanted if wanted in EDGES[speaker] else EDGES[speaker][0]
    )
