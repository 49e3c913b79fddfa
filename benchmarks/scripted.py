"""Dialogues as a maintainer would script them, over made-up tables. All of it is model-written.

A script is a list of steps, and a step is (the user's wordings, the bot's wordings). The last of the user's
wordings is never taught. A test's rows are made from other names than a lesson's.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from everlearn import Dialogue, Turn

Row = dict[str, Any]
Step = tuple[Sequence[str], Sequence[str], Row]

_SYLLABLES = "ba ce di fo gu ka le mi no pu ra se ti vo zu lor man rin sol tes".split()  # noqa: SIM905
_AREAS = ["north", "south", "east", "west", "city centre"]
_FOODS = ["Thai", "Italian", "Mexican", "Indian", "Middle Eastern", "Greek"]
_TOWNS = ["Leeds", "York", "Bath", "Milton Keynes", "St Albans", "Derby"]
_THANKS = (["Thanks!", "Great, thank you.", "That's all, bye", "Cheers, that helps"], ["You're welcome!"], {})


def _word(draw: random.Random) -> str:
    return "".join(draw.choices(_SYLLABLES, k=3)).title()


def _first_like(row: Row, table: Sequence[Row], *columns: str) -> Row:
    """The script offers the first row that fits, and any other that does is right too."""
    fitting = [other for other in table if all(other[column] == row[column] for column in columns)]
    return fitting[0] | {"others": fitting, "by": columns}


def _restaurant(draw: random.Random) -> Row:
    return {
        "name": draw.choice(["Casa {}", "The {} House", "{}'s Kitchen", "Café {}", "{} & Sons"]).format(
            _word(draw)
        ),
        "food": draw.choice(_FOODS),
        "area": draw.choice(_AREAS),
        "phone": f"555 {draw.randrange(10_000):04}",
        "address": f"{draw.randrange(1, 200)} {_word(draw)} {draw.choice(['Road', 'Street'])}",
        "parking": draw.random() < 0.5,
    }


def _dining(table: Sequence[Row], draw: random.Random) -> Iterator[Step]:
    row, opening = draw.choice(table), draw.random()
    wishes = [
        "I'd like {food} food in the {area}.",
        "any {food} place in the {area}?",
        "Somewhere in the {area} that does {food}, please",
        "We fancy {food} tonight, and we're staying in the {area}",
    ]
    if opening < 0.2:
        wish = {"food": draw.choice(_FOODS), "area": draw.choice(_AREAS)}
        if not any(wish.items() <= other.items() for other in table):
            yield wishes, ["Sorry, there is no {food} place in the {area}."], wish
    if opening < 0.7:
        row = _first_like(row, table, "food", "area")
        yield wishes, ["{name} serves {food} food in the {area}.", "Try {name}, in the {area}."], row
    else:
        asking = ["What's the number of {name}?", "phone for {name} please", "How do I call {name}?"]
        yield [*asking, "I need to ring {name}"], ["You can call {name} on {phone}."], row
    booking = row | {
        "people": draw.randrange(2, 10),
        "time": f"{draw.randrange(5, 10)}:{draw.choice(['00', '30'])}",
    }
    follow_ups: list[Step] = [
        (
            ["Where is it?", "What's the address?", "and the address", "How do I find it?"],
            ["It is at {address}."],
            row,
        ),
        (
            ["Do they have parking?", "Is there parking?", "what about parking", "Can I park there?"],
            ["Yes, {name} has parking." if row["parking"] else "No, {name} has no parking."],
            row,
        ),
        (
            [
                "Book it for {people} people at {time}.",
                "A table at {time} for {people}, please",
                "Reserve {people} seats at {time}",
            ],
            ["Done: {name}, for {people} at {time}."],
            booking,
        ),
    ]
    if opening < 0.7:
        asking = ["What's their phone number?", "phone?", "Can I have the number?", "How can I ring them?"]
        follow_ups.append((asking, ["You can call {name} on {phone}."], row))
    yield from draw.sample(follow_ups, draw.randrange(1, 3))
    if draw.random() < 0.4:
        yield _THANKS


def _product(draw: random.Random) -> Row:
    kind = draw.choice(["kettle", "toaster", "desk lamp", "blender"])
    stock = draw.choice([0, draw.randrange(2, 60), draw.randrange(2, 60)])
    model = f"{_word(draw)} {draw.choice('XZQ')}{draw.randrange(100)}"
    return {"model": model, "kind": kind, "price": draw.randrange(900, 19_900) / 100, "stock": stock}


def _shop(table: Sequence[Row], draw: random.Random) -> Iterator[Step]:
    row = draw.choice(table)
    if draw.random() < 0.5:
        row = min(
            (other for other in table if other["kind"] == row["kind"]), key=lambda other: other["price"]
        )
        asking = [
            "What's your cheapest {kind}?",
            "I want the cheapest {kind}",
            "Which {kind} is the cheapest one?",
        ]
        yield asking, ["The {model}, at ${price}."], row
    else:
        asking = [
            "How much is the {model}?",
            "price of {model}",
            "What does the {model} cost?",
            "What do you charge for a {model}?",
        ]
        yield asking, ["The {model} costs ${price}."], row
    answer = "We have {stock} left." if row["stock"] else "Sorry, the {model} is sold out."
    yield (
        ["Is it in stock?", "Do you have any left?", "Is that available?", "Can I get one today?"],
        [answer],
        row,
    )


def _train(draw: random.Random) -> Row:
    origin, destination = draw.sample(_TOWNS, 2)
    leaves = f"{draw.randrange(6, 23):02}:{draw.randrange(60):02}"
    return {
        "id": f"TR{draw.randrange(10**5)}",
        "origin": origin,
        "destination": destination,
        "leaves": leaves,
        "fare": f"£{draw.randrange(9, 90)}",
    }


def _rail(table: Sequence[Row], draw: random.Random) -> Iterator[Step]:
    row = _first_like(draw.choice(table), table, "origin", "destination")
    asking = [
        "A train from {origin} to {destination}, please.",
        "I need to get to {destination} from {origin}",
        "How do I travel from {origin} to {destination}?",
    ]
    yield asking, ["{id} leaves {origin} for {destination} at {leaves}."], row
    yield ["How much is it?", "And the fare?", "What does a ticket cost?"], ["A ticket is {fare}."], row
    if draw.random() < 0.4:
        yield _THANKS


@dataclass(frozen=True)
class Domain:
    row: Callable[[random.Random], Row]
    script: Callable[[Sequence[Row], random.Random], Iterator[Step]]

    def table(self, rows: int, draw: random.Random) -> list[Row]:
        by_name = {}
        while len(by_name) < rows:
            row = self.row(draw)
            by_name[next(iter(row.values()))] = row
        return list(by_name.values())

    def dialogue(
        self, table: Sequence[Row], draw: random.Random, *, reworded: bool = False
    ) -> tuple[Dialogue, list[set[str]]]:
        """Also every right reply to each turn."""
        turns, right = [], []
        for asking, answers, cells in self.script(table, draw):
            user = asking[-1] if reworded else draw.choice(asking[:-1])
            spelled = {key: f"{cell:g}" if isinstance(cell, float) else cell for key, cell in cells.items()}
            replies = [answer.format(**spelled) for answer in answers]
            turns.append(Turn(user.format(**spelled), draw.choice(replies)))
            is_search = all(f"{{{column}}}" in user for column in cells.get("by", ["nothing"]))
            others = cells["others"] if is_search else ()
            right.append({*replies, *(answer.format(**other) for answer in answers for other in others)})
        return Dialogue(turns, table), right

    def lesson(self, dialogues: int, seed: int = 0, rows: int = 8) -> list[Dialogue]:
        draw = random.Random(seed)
        return [self.dialogue(self.table(rows, draw), draw)[0] for _ in range(dialogues)]


DOMAINS = {
    "dining": Domain(_restaurant, _dining),
    "shop": Domain(_product, _shop),
    "rail": Domain(_train, _rail),
}
