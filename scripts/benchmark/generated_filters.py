"""Filters of each form, each with the attributes of a message that it alone matches."""

from collections.abc import Callable
from random import Random

from .amqp import Table

Case = tuple[str, Table]
#: Takes the filter's number, which keeps it apart from the others, and a source of variety.
Form = Callable[[int, Random], Case]


def _word(number: int, dice: Random) -> str:
    before, after = ("".join(dice.choices("abcdé/-", k=dice.randrange(1, 9))) for _ in range(2))
    return f"{before}{number}{after}"


def _range(number: int, dice: Random) -> Case:
    low = number * 1_000 + dice.randrange(400) - 2_000_000
    high = low + dice.randrange(1, 600)
    return f":a >= {low} AND :a < {high}", {"a": dice.randrange(low, high)}


def _prefix(number: int, dice: Random) -> Case:
    word = _word(number, dice)
    return f'hasPrefix(:path, "{word}")', {"path": f"{word}/rest"}


def _suffix(number: int, dice: Random) -> Case:
    word = _word(number, dice)
    return f'hasSuffix(:file, "{word}")', {"file": f"start/{word}"}


def _presence(number: int, _: Random) -> Case:
    return f":key{number}", {f"key{number}": "yes"}


def _compound(number: int, dice: Random) -> Case:
    text, attributes = _range(number, dice)
    return f':kind = "invoice" AND {text}', {"kind": "invoice", **attributes}


def _mixed(number: int, dice: Random) -> Case:
    forms = dice.sample([dice.choice([_range, _compound]), _prefix, _suffix, _presence], 2)
    (one, attributes), (other, more) = (form(number, dice) for form in forms)
    shapes: list[Case] = [
        (f"({one}) OR ({other})", attributes),
        (f"({one}) AND ({other})", {**attributes, **more}),
        (f"({one}) AND NOT :test", attributes),
        (f"NOT (NOT ({one}) OR :test)", attributes),
    ]
    return dice.choice(shapes)


FORMS: dict[str, Form] = {
    "ranges": _range,
    "prefixes": _prefix,
    "suffixes": _suffix,
    "keys": _presence,
    "an equality and ranges": _compound,
    "mixtures": _mixed,
}


def generate(form: str, count: int) -> list[Case]:
    dice = Random(count)
    return [FORMS[form](number, dice) for number in range(count)]
