"""Token counts. The vocabulary (o200k) ships with the library, so nothing is downloaded."""

from nextspeaker.base.effort import spend

_ENCODING = "o200k_base"
# No token has more characters than this, which bounds how much text must be read.
_LONGEST_TOKEN = 128
_CHARACTERS_A_STEP = 3
_MARK = "\n[… shortened …]\n"


def count(text: str) -> int:
    import toktok

    spend(len(text) // _CHARACTERS_A_STEP)
    # `truncate` also gives the total. For a short text, `batch_count` takes forty times as long.
    return int(toktok.truncate(text, 0, _ENCODING)[1]) if text else 0


def shortened(text: str, most: int) -> str:
    """Its start and its end, with a mark between them, in `most` tokens if the mark alone fits."""
    import toktok

    spend(min(len(text), most * _LONGEST_TOKEN) // _CHARACTERS_A_STEP)
    room = max(most - count(_MARK), 0)
    while True:
        head: str = toktok.truncate(text[: room * _LONGEST_TOKEN], room * 2 // 3, _ENCODING)[0]
        tail = text[max(len(text) - len(head) // 2, len(head)) :]
        if not room or count(head + _MARK + tail) <= most:
            return (head + _MARK + tail).strip()
        room = room * 7 // 8
