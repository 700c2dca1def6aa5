"""What a group does, said as plainly as possible and apart from the code under test."""

BUSY = {"speaking", "tool", "last tool", "child speaking", "child over"}
AWAITED = {"approval": "boss", "post": "{}", "child post": "{}_seat", "child stand-in": "{}_bot"}
FIRST = {"llm": "speaking", "human": "post", "graph": "speaking"}
WHEN_TAKEN_OVER = {
    "speaking": "post",
    "approval": "post",
    "tool": "last tool",
    "last tool": "last tool",
    "child speaking": "child stand-in",
}


class GroupModel:
    """The group has the floor, and then the seat "me", and so on."""

    def __init__(self, kinds, join):
        self.kinds, self.join = kinds, join
        self.taken_over = set()
        self.paused = None  # or "requested", or "speaker_failed"
        self.ended = False
        self.transcript = []
        self.turns = 0
        self.ask()

    def ask(self):
        self.doing = {name: self.start_of(name) for name in self.kinds}
        self.replies, self.failed, self.notes = {}, set(), []

    def start_of(self, name):
        is_stood_in_for = self.kinds[name] == "llm" and name in self.taken_over
        return "post" if is_stood_in_for else FIRST[self.kinds[name]]

    def those(self, *doings):
        return [name for name, it in self.doing.items() if it in doings and name not in self.failed]

    @property
    def has_enough(self):
        """It stays so only during a pause."""
        return self.replies is not None and len(self.replies) >= self.join

    def move(self, name, doing):
        self.doing[name] = doing
        self.failed.discard(name)

    def answer(self, name, text=None):
        del self.doing[name]
        if text:
            self.replies[name] = text

    def resume(self):
        self.paused, self.failed = None, set()

    def take_over(self, name):
        self.taken_over.add(name)
        doing = self.doing.get(name)
        if doing in WHEN_TAKEN_OVER and (self.kinds[name], doing) != ("graph", "speaking"):
            if doing != "last tool":
                self.move(name, WHEN_TAKEN_OVER[doing])
            if self.paused == "speaker_failed":
                self.resume()

    def hand_back(self):
        for name in self.taken_over & set(self.doing):
            again = {"post": "speaking", "child stand-in": "child speaking"}
            self.doing[name] = again.get(self.doing[name], self.doing[name])
        self.taken_over = set()

    def settle(self):
        if self.replies is None or self.paused or self.ended:
            return
        needed = min(self.join, len(self.replies) + len(self.doing))
        if len(self.replies) >= needed:
            self.wind_up()
            self.turns += 1
        elif len(self.replies) + len(self.doing) - len(self.failed) < needed:
            self.paused = None if self.those(*BUSY) else "speaker_failed"

    def wind_up(self):
        said = [self.replies[name] for name in self.kinds if name in (self.replies or {})]
        self.transcript += [*said, *self.notes]
        self.doing, self.replies, self.failed, self.notes = {}, None, set(), []

    @property
    def status(self):
        if self.ended or self.paused:
            return "ended" if self.ended else "paused"
        return "running" if self.those(*BUSY) else "waiting"

    @property
    def awaited(self):
        if self.replies is None:
            return set() if self.ended else {"me"}
        return {AWAITED[it].format(name) for name, it in self.doing.items() if it in AWAITED}
