from ..runtime.arrays import Floats, Ids, Positions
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
    def write_reasons(
        self,
        histories: Histories,
        users: Ids,
        ranks: Ids,
        entries: Positions,
        shares: Floats,
        scratch: ShortlistScratch,
    ) -> None: ...
