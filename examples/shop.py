"""A stand-in for a shop's order system and its payment provider. Payments go into shop.db."""

import sqlite3
from contextlib import closing

from nextspeaker import Reply, Turn

ORDERS = {"77": ("Espresso machine", 129.0), "78": ("Milk jug", 14.5)}


def find_order(number: str) -> Reply:
    """Look up an order by its number."""
    number = number.strip().removeprefix("#")
    if number not in ORDERS:
        return Reply(f"There is no order {number}.", variables={"order": "", "amount": 0})
    item, price = ORDERS[number]
    return Reply(
        f"Order {number}: {item}, {price:.2f} euros.", variables={"order": number, "amount": price}
    )


def refund_order(order: str, amount: float, turn: Turn) -> str:
    """Pay an order back, in whole or in part.

    Args:
        order: Its number.
        amount: In euros.
    """
    if not 0 < amount <= (price := ORDERS.get(order, ("", 0))[1]):
        return f"Nothing was refunded: the customer paid {price:.2f} euros for order {order}."
    if not pay(order, amount, turn.idempotency_key):
        return f"Order {order} has already been refunded."
    return f"We have refunded {amount:.2f} euros for order {order}."


def refund(turn: Turn) -> str:
    """The same as a speaker, for a graph that hands off to it. It pays what `find_order` found."""
    return refund_order(turn.variables["order"], turn.variables["amount"], turn)


def pay(order: str, amount: float, key: str) -> bool:
    """After a crash this is called again with the same key, and must not pay twice."""
    with closing(sqlite3.connect("shop.db")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS refunds (key UNIQUE, number UNIQUE, amount)")
        db.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)", (key, order, amount))
        return bool(db.execute("SELECT 1 FROM refunds WHERE key = ?", (key,)).fetchone())
