"""A rule-based player for the chocolate game. It knows its own count and what it has heard."""

import re
import time

from nextspeaker import Turn

NEXT_LEADER = {"A": "B0", "B": "C0"}


def play(turn: Turn) -> str:
    time.sleep(turn.variables["seconds_to_think"])
    team, seat = turn.speaker[0], turn.speaker[1]
    mine = turn.variables[turn.speaker]
    counts = {**heard(turn, r"I hold (\d+)"), turn.speaker: mine}
    silent = [team + other for other in "012" if team + other not in counts]
    ours = sum(count for player, count in counts.items() if player.startswith(team))

    if silent:
        return f"I hold {mine}. NEXT: {silent[0]}"
    if team not in NEXT_LEADER:
        reported = heard(turn, r"Our team has (\d+)")
        total = ours + sum(reported.values())
        reports = ", ".join(f"{leader} reported {count}" for leader, count in reported.items())
        return f"I hold {mine}. {reports} and we have {ours}. The total is {total}.\nTERMINATE"
    if seat == "0":
        return f"Our team has {ours}. NEXT: {NEXT_LEADER[team]}"
    if team == "B":
        # Against the rules: only leaders talk across teams. The engine refuses and repairs it.
        return f"I hold {mine}. I will tell team C myself. NEXT: C0"
    return f"I hold {mine}. NEXT: {team}0"


def heard(turn: Turn, pattern: str) -> dict[str, int]:
    """The number that each speaker gave in those words."""
    found = ((message.speaker, re.search(pattern, message.text)) for message in turn.messages)
    return {speaker: int(match[1]) for speaker, match in found if match}
