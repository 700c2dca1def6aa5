"""Reading `--min-coverage` and `--min-pass-rate`."""

from contextlib import suppress
from decimal import Decimal, InvalidOperation

from typer import BadParameter


def percent(given: str | float) -> float:
    """90, 90% and 0.9 are the same. Read as 0.9%, the last would let nearly anything pass."""
    written = str(given)  # a default is passed as it is
    with suppress(InvalidOperation):
        number = Decimal(written.removesuffix("%"))  # as floats, 0.07 * 100 is more than 7
        if 0 <= number <= 100:
            is_fraction = number <= 1 and not written.endswith("%")
            return float(number * 100 if is_fraction else number)
    raise BadParameter("write a percentage such as 90, or a fraction such as 0.9")
