"""ISP (Zhao et al. 2022), and its variant with Lee's user similarity."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ..runtime import checks
from ..scoring import rules
from ..scoring.isp.global_neighbours import SubstitutingNeighbourhood
from ..scoring.isp.substitutes import SubstituteIndex
from ..scoring.neighbourhood import Neighbourhood
from ..similarity.registry import MeasureChoice
from . import surprise_compat
from .base import with_arguments_of
from .fitted import FittedState
from .k_nearest import KNearest

Substitute = str | Mapping[str, Any] | None


class ISP(KNearest):
    """Item neighbours by vague-set KL similarity, with substitutes for the ratings a user lacks.

    The estimate is mean(i) + sum w (r - mean(j)) / sum w over the k items j most similar to i. If
    the user rated j, r is that rating and w = sim(i,j). If not, r comes from the most similar user
    v who did, and w = sim(u,v) sim(i,j).

    Args:
        k: How many neighbours to use.
        min_k: With fewer contributing neighbours, the prediction is impossible.
        sim_options: Surprise's dict: `name` ("vague_kl"), `user_based` (False), and the options of
            that measure.
        substitute: The measure that picks substitutes: "vague_kl" (without alpha) or "z_kl", a dict
            with such a `name` and its options, or None for no substitutes.
        bsl_options: Surprise's dict, for the "pearson_baseline" measure.
        n_threads: None uses the cores that are free. It never changes a result.
        cache_mb: The most that is kept between calls. It never changes a result.
        verbose: Whether `fit` prints a line.
    """

    _SIM_DEFAULTS: ClassVar = {"name": "vague_kl", "user_based": False}
    substitute: Substitute = "vague_kl"

    @checks.known_keywords
    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: Mapping[str, Any] | None = None,
        substitute: Substitute = "vague_kl",
        *,
        bsl_options: Mapping[str, Any] | None = None,
        n_threads: int | None = None,
        cache_mb: float = 512,
        verbose: bool = False,
    ) -> None:
        super().__init__(sim_options, bsl_options, n_threads, cache_mb, verbose)
        self.k, self.min_k = k, min_k
        self.substitute = dict(substitute) if isinstance(substitute, Mapping) else substitute
        self._fit_options(surprise_compat.overrides(self, "compute_similarities"))

    def _own_options(self) -> dict[str, Any]:
        choice = _parse_substitute(self.substitute)
        return super()._own_options() | {"substitute": choice and choice.as_dict()}

    def _neighbourhood(self, state: FittedState, ks: Sequence[int], min_k: int) -> Neighbourhood:
        model = state.model
        oriented, choice = model.oriented, model.options.substitute
        index = SubstituteIndex(choice.build(oriented.flipped())) if choice else None
        rule = rules.mean_centred(oriented.x.means, min_k, falls_back=False)
        measure = surprise_compat.measure_of(state)
        return SubstitutingNeighbourhood(index, measure, oriented.y_side, rule, ks, model.cache)


@with_arguments_of(ISP)
class ISPZ(ISP):
    """`ISP(substitute="z_kl")`: substitutes are picked by Lee's z-distribution KL similarity."""

    @checks.known_keywords
    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: Mapping[str, Any] | None = None,
        substitute: Substitute = "z_kl",
        *,
        bsl_options: Mapping[str, Any] | None = None,
        n_threads: int | None = None,
        cache_mb: float = 512,
        verbose: bool = False,
    ) -> None:
        resources: dict[str, Any] = {"n_threads": n_threads, "cache_mb": cache_mb}
        super().__init__(
            k, min_k, sim_options, substitute, bsl_options=bsl_options, verbose=verbose, **resources
        )


def _parse_substitute(substitute: Substitute) -> MeasureChoice | None:
    if substitute is None:
        return None
    given = substitute if isinstance(substitute, Mapping) else {"name": substitute}
    # Alpha between users would weigh a substitute at about 2.5 times the user's own rating.
    return MeasureChoice.parse(
        {"name": "vague_kl", "alpha": False, **given}, "substitute", ("vague_kl", "z_kl")
    )
