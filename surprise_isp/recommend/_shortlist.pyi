from typing import Any

from numpy.typing import NDArray

from ..runtime.arrays import Floats, Ids
from ._co_raters import SparseLinks
from .dense import DenseWeights
from .interactions import Histories, Interactions
from .picker import Settings
from .trend import Fashion

class ShortlistScratch:
    def __init__(self, n_items: int) -> None: ...

class Shortlister:
    def __init__(
        self,
        data: Interactions,
        ranks: Ids,
        shares: Floats,
        picks: DenseWeights,
        tastes: DenseWeights,
        links: SparseLinks | None,
        settings: Settings,
        fashion: Fashion,
    ) -> None: ...
    def fill(
        self,
        histories: Histories,
        users: Ids,
        catalogue: tuple[Floats, Ids],
        found: Ids,
        chances: Floats,
        tastes: Floats,
        scratch: ShortlistScratch,
    ) -> None: ...
    def voters_for(
        self, histories: Histories, user: int, rank: int, scratch: ShortlistScratch
    ) -> tuple[NDArray[Any], Floats]: ...
