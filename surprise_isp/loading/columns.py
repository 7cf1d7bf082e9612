"""Finds which column holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Choice = str | int | None

_PEOPLE = "user customer reviewer member client person rater visitor account profile"
_THINGS = "item movie product book film song track anime game business article joke recipe artist"


def _ids(nouns: str) -> str:
    return " ".join(f"{noun}id id{noun}" for noun in nouns.split())


# The usual names, without case or punctuation. A group counts only if no earlier one is there.
_NAMES = {
    "user": [f"{_ids(_PEOPLE)} uid", _PEOPLE, "users username reviewername customername"],
    "item": [
        f"{_ids(_THINGS)} iid isbn asin sku",
        _THINGS,
        "items itemname productname title movietitle booktitle parentasin",
    ],
    "rating": [
        "rating ratings score stars star rate overall grade bookrating movierating userrating "
        "starrating ratingvalue myrating yourrating",
        "value",
    ],
    "timestamp": [
        "timestamp unixreviewtime ratedat",
        "updatedat updated modified",
        "datetime ts ratingdate ratingtime daterated reviewdate reviewtime createdat created",
        "date",
        "time",
    ],
    "title": ["title movietitle booktitle", "name itemname productname moviename label"],
}
_PRECEDENCE = ("title", "user", "item", "rating", "timestamp")
_GROUPS = {role: [set(group.split()) for group in groups] for role, groups in _NAMES.items()}
_KNOWN = set[str]().union(*(group for groups in _GROUPS.values() for group in groups))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _is_unknown_id(name: str) -> bool:
    return name.endswith("id") and name != "id" and name not in _KNOWN


@dataclass(frozen=True)
class ColumnRequest:
    """The roles to find, in their usual order, and the caller's choices by name or position."""

    roles: tuple[str, ...]
    chosen: Mapping[str, Choice] = field(default_factory=dict)
    optional: tuple[str, ...] = ()

    def count_names(self, cells: Sequence[str]) -> int:
        """How many of the cells are column names that we know."""
        named = {_plain(choice) for choice in self.chosen.values() if isinstance(choice, str)}
        return len({_plain(cell) for cell in cells} & (_KNOWN | named | {"id"}) - {""})

    def by_name(self, names: Sequence[str], notes: list[str]) -> dict[str, int]:
        """Adds to `notes` if a column with an unusual name is used."""
        found = self._chosen_places(names, len(names))
        plain = [_plain(name) for name in names]
        if "user" not in self.roles and "id" in plain and _GROUPS["item"][0].isdisjoint(plain):
            found.setdefault("item", plain.index("id"))
        # The title goes first, since its names stand for the item only where there is no other.
        for role in sorted({*self.roles, *self.optional} - found.keys(), key=_PRECEDENCE.index):
            for group in _GROUPS[role]:
                places = [p for p, name in enumerate(plain) if name in group]
                places = [place for place in places if place not in found.values()]
                if places and role == "item" and group is _GROUPS[role][-1]:
                    places += [p for p, name in enumerate(plain) if _is_unknown_id(name)]
                if len(places) > 1 and role != "timestamp":
                    rivals = " and ".join(repr(names[place]) for place in places)
                    raise self.unclear(f"{rivals} could each be the {role} column", names)
                if places:
                    found[role] = places[0]
                    break
        if "timestamp" in found and plain[found["timestamp"]] == "date" and "time" in plain:
            found["clock"] = plain.index("time")

        missing = [role for role in self.roles if role not in found]
        if len(missing) == 1 and missing != ["rating"]:
            # One unusual name among usual ones, in the usual place, is no ambiguity.
            usual = self.roles.index(missing[0])
            in_order = all(found.get(role, usual) == p for p, role in enumerate(self.roles))
            if in_order and len(names) == len(found) + 1 and usual not in found.values():
                notes.append(f"Read the column {names[usual]!r} as the {missing[0]}.")
                found[missing.pop()] = usual
        if missing:
            raise self.unclear(f"No column has a usual name for the {' or '.join(missing)}", names)
        return found

    def by_position(self, width: int, first: int = 0) -> dict[str, int]:
        """Roles that were not chosen take the free columns from `first` on, in order."""
        found = self._chosen_places(None, width)
        free = [place for place in range(first, width) if place not in found.values()]
        missing = [role for role in self.roles if role not in found]
        if len(missing) > len(free):
            raise ValueError(f"Expected the columns {', '.join(self.roles)}, found only {width}.")
        return found | dict(zip(missing, free, strict=False))

    def unclear(self, problem: str, names: Sequence[str]) -> ValueError:
        listed = ", ".join(f"{place}: {name!r}" for place, name in enumerate(names))
        if self.chosen:
            advice = (
                "Choose by name or position with user=, item= and rating= (on the command line, "
                "--user-column, --item-column and --rating-column)."
            )
        else:
            advice = f"Give the file a header that names the columns {' and '.join(self.roles)}."
        return ValueError(f"{problem}. The columns are {listed}. {advice}")

    def _chosen_places(self, names: Sequence[str] | None, width: int) -> dict[str, int]:
        found = {}
        shown = names or ["no header"] * width
        for role, choice in self.chosen.items():
            if isinstance(choice, str):
                places = [p for p, name in enumerate(names or ()) if name == choice] or [
                    p for p, name in enumerate(names or ()) if _plain(name) == _plain(choice)
                ]
            elif choice is not None:
                places = [choice] if choice in range(width) else []
            else:
                continue
            if len(places) != 1:
                raise self.unclear(f"There is no single column {choice!r} for the {role}", shown)
            found[role] = places[0]
        if len(set(found.values())) < len(found):
            raise self.unclear("One column was chosen twice", shown)
        return found
