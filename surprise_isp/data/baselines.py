"""User and item biases, as Surprise's `bsl_options` define them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..runtime import checks
from ..runtime.arrays import Floats
from ._baselines import best_biases, descend
from ._csr import CSR
from .ratings import LARGEST_RATING, Ratings

_DEFAULT_EPOCHS = {"als": 10, "sgd": 20}


@dataclass(frozen=True, eq=False)
class Baselines:
    mean: float
    users: Floats
    items: Floats
    user_penalty: float

    def of_newcomers(self, histories: CSR) -> Floats:
        """The biases of users outside the trainset, with the items' biases held fixed."""
        return best_biases(histories, self.mean, self.items, self.user_penalty)


@dataclass(frozen=True)
class BaselineOptions:
    method: str = "als"
    n_epochs: int = _DEFAULT_EPOCHS["als"]
    reg_u: float = 15
    reg_i: float = 10
    reg: float = 0.02
    learning_rate: float = 0.005

    @classmethod
    def parse(cls, bsl_options: Mapping[str, Any] | None) -> "BaselineOptions":
        given = checks.option_dict("bsl_options", bsl_options)
        for key in given:
            checks.one_of("bsl_options key", key, [field.name for field in fields(cls)])
        method = checks.one_of("baseline method", given.pop("method", "als"), _DEFAULT_EPOCHS)
        epochs = checks.whole_number("n_epochs", given.pop("n_epochs", _DEFAULT_EPOCHS[method]), 0)
        return cls(method, epochs, **{key: checks.not_negative(key, given[key]) for key in given})

    def fit(self, ratings: Ratings) -> Baselines:
        mean = ratings.mean
        users, items = np.zeros(ratings.by_user.n_rows), np.zeros(ratings.by_item.n_rows)
        for _ in range(self.n_epochs):
            if self.method == "als":
                items = best_biases(ratings.by_item, mean, users, self.reg_i)
                users = best_biases(ratings.by_user, mean, items, self.reg_u)
            else:
                descend(ratings.by_user, mean, users, items, self.learning_rate, self.reg)
        if not np.abs(np.r_[users, items]).max() <= 10 * LARGEST_RATING:
            raise ValueError(f"The baselines diverged: lower learning_rate={self.learning_rate}.")
        return Baselines(mean, users, items, self.reg_u)
