"""Finds the columns that have no usual name, by the words of their names and by their cells."""

from collections.abc import Callable, Collection, Mapping

from ..table import Table
from . import names
from .cells import are_dates, are_times, numbers_in
from .names import is_id, words_of


def by_words(table: Table, role: str, found: Mapping[str, int]) -> list[int]:
    """The columns that fit the role equally well, of those that are not `found` yet."""
    free = [p for p in range(len(table.names)) if p not in found.values()]
    words = {place: words_of(table.names[place]) for place in free}
    if role == "rating":
        others = names.SUMMARY_WORDS | names.ID_WORDS | names.TIME_WORDS
        fitting = [p for p in free if words[p] & names.RATING_WORDS and not words[p] & others]
        fitting = _preferring(fitting, lambda place: bool(numbers_in(table.sample(place)[:1])))
        return _preferring(fitting, lambda place: "overall" in words[place])
    if role == "timestamp":
        return _times(table, words)
    if role == "user":
        allowed = names.PERSON_WORDS | names.ID_WORDS | {"name", "review"}
        fitting = [p for p in free if words[p] & names.PERSON_WORDS and words[p] <= allowed]
        return _preferring(fitting, lambda place: is_id(table.names[place]))
    # Once the user is known, a remaining column of ids is the item.
    return other_ids(table, found.values()) if "user" in found else []


def other_ids(table: Table, taken: Collection[int]) -> list[int]:
    """The columns of ids that are not taken, but for those of people and of the rows themselves."""

    def is_other(place: int) -> bool:
        noun = names.plain(table.names[place]).removesuffix("id").removeprefix("id")
        if not noun:
            return len({*table.sample(place)}) < len(table.sample(place))
        return noun not in names.ROW_WORDS | names.PERSON_WORDS

    ids = (place for place, name in enumerate(table.names) if is_id(name))
    return [place for place in ids if place not in taken and is_other(place)]


def _times(table: Table, words: dict[int, set[str]]) -> list[int]:
    def begin(place: int, stems: tuple[str, ...]) -> bool:
        return any(word.startswith(stems) for word in words[place])

    fitting = [
        place
        for place in words
        if (are_times if words[place] & names.TIME_WORDS else are_dates)(table.sample(place))
        and not (is_id(table.names[place]) or begin(place, names.OTHER_DAY_STEMS))
    ]
    for stems in names.TIME_STEMS:
        if named := [place for place in fitting if begin(place, stems)]:
            return named
    return fitting


def _preferring(places: list[int], is_better: Callable[[int], bool]) -> list[int]:
    return list(filter(is_better, places)) or places
