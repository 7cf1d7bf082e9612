"""Between a fitted algorithm and its model file."""

from typing import Any, TypeVar

from ..data.trainset import ArrayTrainset
from ..persistence.model_file import StoredModel, write_model
from ..recommend.stored import pack_lists, unpack_lists
from ..runtime.arrays import Arrays
from ..runtime.files import StrPath
from . import attributes
from .fitting import is_our_class
from .state import FittedState, Model
from .updating import Updatable

_Self = TypeVar("_Self", bound="Saveable")


class Saveable(Updatable):
    def _stored_options(self, state: FittedState) -> dict[str, Any]:
        """The constructor's arguments, as they were fitted."""
        self._check_resources()
        cache_mb = float(state.model.options.cache_mb)
        return {"n_threads": self.n_threads, "cache_mb": cache_mb, "verbose": bool(self.verbose)}

    def _stored_arrays(self, model: Model) -> Arrays:
        """What `_restore` needs in order not to learn again."""
        return {}

    def _restore(self, model: Model, arrays: Arrays) -> Any:
        """`Model.learned`, from a file's unchecked arrays."""
        return self._learn(model)

    def save(self, path: StrPath) -> None:
        """Writes one file, atomically, for `surprise_isp.load`. It holds the training ratings."""
        state, name = self.fitted_state, type(self).__name__
        model = state.model
        try:
            if not is_our_class(type(self)) or self._predicts_its_own_way():
                raise ValueError("it is a subclass or has its own methods, and code is not stored")
            if changed := attributes.changed(state):
                raise ValueError(f"its .{changed[0]} was assigned or edited")
            options, arrays = self._stored_options(state), self._stored_arrays(model)
            arrays |= pack_lists(model.lists.learned())
            write_model(path, StoredModel(name, options, model.ratings, state.scale, arrays))
        except ValueError as error:
            raise ValueError(
                f"Cannot save this {name}: {error}. surprise.dump.dump can pickle it."
            ) from error

    @classmethod
    def from_stored(cls: type[_Self], stored: StoredModel) -> _Self:
        """The fitted algorithm in a model file, for `surprise_isp.load`."""
        algo = cls(**stored.options)
        trainset = ArrayTrainset(stored.ratings)
        trainset.rating_scale = stored.clipping_scale
        lists = unpack_lists(stored.arrays, len(stored.ratings.items))
        model = Model(stored.ratings, algo._fit_options(), learned_lists=lists)
        algo._adopt(algo._state_of(trainset, model, algo._restore(model, stored.arrays)))
        return algo
