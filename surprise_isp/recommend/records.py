"""What `recommend`, `similar_items` and `explain` return."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..data.ids import RawId
from ..runtime.display import DisplayTable

_TERMS_SHOWN = 15


class Recommendation(NamedTuple):
    """One entry of a list. `score` orders the list, and `estimate` is the predicted rating.

    `personalized` is False where popularity or a trend put the item there, and not the user's own
    ratings. So it is always False for an unknown user.
    """

    item: RawId
    score: float
    estimate: float
    personalized: bool


class Similar(NamedTuple):
    """The raw id of a similar item or user, and its similarity."""

    id: RawId
    similarity: float


class Term(NamedTuple):
    """One neighbour's part in an estimate.

    `kind` is "item" or "user". `rating` is the user's rating of a neighbouring item, or a
    neighbouring user's rating of the item; if `substituted`, it came from a stand-in.
    """

    contribution: float
    neighbor: RawId
    similarity: float
    rating: float
    substituted: bool
    kind: str
    measure: str


@dataclass(frozen=True, repr=False)
class Explanation:
    """Where an estimate comes from. It prints as a table.

    `base` plus the contributions of `terms` is `unclipped`, and `estimate` is that, clipped.
    Terms come largest first. Whatever has no neighbour behind it is in `base`.
    """

    user: RawId
    item: RawId
    estimate: float
    unclipped: float
    base: float
    terms: list[Term]
    was_impossible: bool

    def table(self, most: int = _TERMS_SHOWN, titles: Mapping[RawId, str] | None = None) -> str:
        """The largest terms, with the rest summed in one line."""
        return self._table(most, titles).text()

    def _table(self, most: int, titles: Mapping[RawId, str] | None) -> DisplayTable:
        def label(term: Term) -> str:
            title = (titles or {}).get(term.neighbor, "") if term.kind == "item" else ""
            return f"{term.kind} {term.neighbor} {title}".rstrip()

        def total(name: str, value: float, sign: str = "") -> list[str]:
            return [name, "", "", "", "", f"{value:{sign}.4f}"]

        rows = [
            total(
                "global mean (no prediction possible)" if self.was_impossible else "base", self.base
            )
        ]
        for term in self.terms[:most]:
            source = "substitute" if term.substituted else "rated"
            figures = f"{term.similarity:.4f}", f"{term.rating:.4g}", f"{term.contribution:+.4f}"
            rows.append([label(term), term.measure, source, *figures])
        if rest := self.terms[most:]:
            rows.append(total(f"{len(rest):,} more", sum(term.contribution for term in rest), "+"))
        if self.estimate != self.unclipped:
            rows.append(total("clipped to the scale", self.estimate - self.unclipped, "+"))
        rows.append(total("estimate", self.estimate))
        header = ["Neighbour", "Measure", "Source", "Similarity", "Rating", "Contribution"]
        return DisplayTable(header, rows, n_text=3)

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return self._table(_TERMS_SHOWN, None).html()
