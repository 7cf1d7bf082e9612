"""The measures by name, and the reading of `sim_options`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ..data.oriented import OrientedRatings
from ..runtime import checks
from .co_rating import correlation, heuristics, overlap
from .co_rating.spearman import Spearman
from .custom.function import FunctionMeasure
from .custom.signature import Signature
from .distribution import all_pairs, count_weighted, histogram_kl
from .distribution.vague_kl import VagueKL
from .measure import Measure

MEASURES: dict[str, type[Measure]] = {
    "vague_kl": VagueKL,
    "z_kl": histogram_kl.ZKL,
    "kl": histogram_kl.KL,
    "weighted_kl": count_weighted.WeightedKL,
    "alpha_divergence": count_weighted.AlphaDivergence,
    "cosine": correlation.Cosine,
    "pearson": correlation.Pearson,
    "pearson_baseline": correlation.PearsonBaseline,
    "pcc": correlation.PCC,
    "cpcc": correlation.CPCC,
    "acos": correlation.AdjustedCosine,
    "spcc": correlation.SPCC,
    "spearman": Spearman,
    "msd": overlap.MSD,
    "jaccard": overlap.Jaccard,
    "rjaccard": overlap.RelevantJaccard,
    "overlap_cosine": overlap.OverlapCosine,
    "jmsd": overlap.JMSD,
    "rjmsd": overlap.RJMSD,
    "tmj": overlap.TMJ,
    "pip": heuristics.PIP,
    "nhsm": heuristics.NHSM,
    "os": heuristics.OS,
    "bcf": all_pairs.BCF,
    "klcf": all_pairs.KLCF,
}
SIM_OPTION_NAMES = {"name", "user_based"}.union(*(measure.OPTIONS for measure in MEASURES.values()))
# A measure's name or function, or a dict with one of those as its `name`, and options.
NamedMeasure = str | Callable[..., Any] | Mapping[str, Any]


def sim_option_names(name: object) -> set[str]:
    """The keys that may accompany that name or function."""
    return SIM_OPTION_NAMES | (Signature.of(name).option_names if callable(name) else set())


class UnknownMeasureError(ValueError, NameError):
    """Also a NameError, which is what Surprise raises."""


@dataclass(frozen=True)
class MeasureChoice:
    """A measure's name, with a checked value for each of its options."""

    name: str
    options: dict[str, Any]

    @classmethod
    def parse(
        cls,
        given: Mapping[str, Any],
        argument: str = "sim_options",
        names: Collection[str] = MEASURES,
    ) -> "MeasureChoice":
        """Ignores the options of other measures, since a grid search crosses them.

        Where any measure is allowed, so is a function.
        """
        name = given.get("name")
        keys = sim_option_names(name) - (set() if argument == "sim_options" else {"user_based"})
        for key in given:
            checks.one_of(f"{argument} key", key, keys)
        if callable(name) and names is MEASURES:
            signature = Signature.of(name)
            options = signature.checked_options(given)
            return FunctionChoice(signature.name, options, name, given.get("user_based"))
        if not isinstance(name, str) or name.lower() not in names:
            raise UnknownMeasureError(checks.unknown_name(f"{argument} name", name, names))
        options = {
            key: option.check(key, given.get(key, option.default))
            for key, option in MEASURES[name.lower()].OPTIONS.items()
        }
        return cls(name.lower(), options)

    @classmethod
    def parse_named(cls, given: NamedMeasure, argument: str) -> "MeasureChoice":
        return cls.parse(given if isinstance(given, Mapping) else {"name": given}, argument)

    def as_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.options}

    @property
    def uses_baselines(self) -> bool:
        return MEASURES[self.name].USES_BASELINES

    def build(self, oriented: OrientedRatings) -> Measure:
        return MEASURES[self.name](oriented, self.options, self.name)


@dataclass(frozen=True, eq=False)
class FunctionChoice(MeasureChoice):
    """A user's function. `user_based` is the side that it was given for, if it was for one."""

    function: Callable[..., Any]
    user_based: bool | None

    def __eq__(self, other: object) -> bool:
        """Options may be arrays or tables, so they are compared by identity."""
        return (
            isinstance(other, FunctionChoice)
            and (self.function, self.user_based) == (other.function, other.user_based)
            and all(value is other.options[key] for key, value in self.options.items())
        )

    def as_dict(self) -> dict[str, Any]:
        raise ValueError(f"its measure {self.name} is a function, and code is not stored")

    @property
    def uses_baselines(self) -> bool:
        return Signature.of(self.function).is_centered and self.options["center"] == "baseline"

    def build(self, oriented: OrientedRatings) -> Measure:
        has_ids = self.user_based in (None, oriented.user_based)
        return FunctionMeasure(oriented, self.options, self.function, has_ids)
