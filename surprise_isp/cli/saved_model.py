"""A model file, and the ids and side files that are read against it."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..algorithms.batches import rating_column
from ..algorithms.catalog import load
from ..data.ids import IdMap, RawId
from ..data.ratings import needs_ratings
from ..data.trainset import id_maps
from ..loading.read_options import ROLES
from ..output.writers import without_guard

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
model_argument = click.argument("model", type=INPUT)
titles_option = click.option(
    "--titles", type=INPUT, help="A file of item ids and names, to show the names as well."
)


def as_model_id(ids: IdMap, given: RawId) -> RawId:
    """Also undoes what our CSV output, or a spreadsheet after it, may have done to an id."""
    text = str(given).strip()
    return ids.own_form(given, without_guard(text), re.sub(r"^(\d+)\.0*$", r"\1", text))


def _holds(ids: IdMap, given: RawId) -> bool:
    return as_model_id(ids, given) in ids.inner_of


class SavedModel:
    def __init__(self, path: Path, titles: Path | None, **options: Any) -> None:
        """The `options` are those that `text_options` adds to a command."""
        self.algo = load(path)
        self.users, self.items = id_maps(self.algo.trainset)
        self._chosen = {role: options.pop(f"{role}_column", None) for role in ROLES}
        ratings = self.algo.fitted_state.model.ratings
        self.has_ratings = ratings.has_ratings
        self._chosen["rating"] = rating_column(ratings, self._chosen["rating"])
        title_columns = {
            "item": options.pop("title_id_column", None),
            "title": options.pop("title_column", None),
        }
        self._options = options
        self._known = {"user": partial(_holds, self.users), "item": partial(_holds, self.items)}
        self.titles = None
        if titles is not None:
            from ..loading.side_files import read_titles

            known, encoding = {"item": self._known["item"]}, options.get("encoding")
            found = read_titles(titles, chosen=title_columns, known=known, encoding=encoding)
            self.titles = self._by_item(titles, found)

    def _by_item(self, path: Path, values: dict[RawId, Any]) -> dict[RawId, Any]:
        converted = {as_model_id(self.items, item): value for item, value in values.items()}
        if converted.keys().isdisjoint(self.items.inner_of):
            raise ValueError(
                f"{path} has none of the model's items. Its ids are like {list(values)[:3]}, "
                f"and the model's like {self.items.raw[:3]}."
            )
        return converted

    def require_ratings(self, command: str) -> None:
        if not self.has_ratings:
            raise needs_ratings(command, "`recommend` gives lists, with their reasons.")

    def known_user(self, typed: str) -> RawId:
        return self.users.raw[self.users.require(as_model_id(self.users, typed))]

    def known_item(self, typed: str) -> RawId:
        return self.items.raw[self.items.require(as_model_id(self.items, typed))]

    def history(self, path: Path) -> dict[RawId, Any]:
        """{item: rating}, or {item: (rating, seconds)} if the file has times."""
        from ..loading.side_files import read_history

        scale, known = self.algo.trainset.rating_scale, {"item": self._known["item"]}
        time_format = self.algo.fitted_state.model.ratings.time_format
        found = read_history(
            path, scale, time_format, chosen=self._chosen, known=known, **self._options
        )
        return self._by_item(path, found)

    def pairs(self, path: Path) -> list[list[RawId]]:
        """The users and the items."""
        from ..loading.side_files import read_pairs

        columns = []
        read = read_pairs(path, chosen=self._chosen, known=self._known, **self._options)
        for ids, (distinct, codes) in zip((self.users, self.items), read, strict=True):
            converted = [as_model_id(ids, given) for given in distinct]
            columns.append([converted[code] for code in codes.tolist()])
        return columns
