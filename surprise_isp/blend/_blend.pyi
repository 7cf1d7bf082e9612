from collections.abc import Sequence

from ..runtime.arrays import Floats, Ids, Singles
from ..scoring.engine import Results
from ._pools import PoolScorer

N_GATES: int
N_PROFILE_FEATURES: int
N_LATENT_FEATURES: int
FEATURES_PER_POOL: int

class BlendKernel:
    def __init__(
        self,
        scorers: Sequence[PoolScorer],
        profiles: tuple[Floats, Floats],
        factors: tuple[Floats, Singles],
        typical: Floats,
        weights: Floats,
        mean: float,
        unit: float,
    ) -> None: ...
    def write_estimates(
        self,
        users: Ids,
        items: Ids,
        of_items: Results,
        of_users: Results,
        out: Floats,
        start: int,
        stop: int,
    ) -> None: ...
    def examples(
        self, users: Ids, items: Ids, of_items: Results, of_users: Results
    ) -> tuple[Floats, Floats, Floats]: ...
    def estimate_one(self, user: int, item: int) -> float: ...
    def linearised(
        self, user: int, item: int, factors: Floats, of_residuals: Sequence[int]
    ) -> tuple[float, Floats, Floats]: ...
