"""The measures by name, and the reading of `sim_options`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ..data.oriented import OrientedRatings
from ..runtime import checks
from . import all_pairs, correlation, heuristics, histogram_kl, overlap
from .measure import Measure
from .vague_kl import VagueKL

MEASURES: dict[str, type[Measure]] = {
    "vague_kl": VagueKL,
    "z_kl": histogram_kl.ZKL,
    "kl": histogram_kl.KL,
    "cosine": correlation.Cosine,
    "pearson": correlation.Pearson,
    "pearson_baseline": correlation.PearsonBaseline,
    "pcc": correlation.PCC,
    "cpcc": correlation.CPCC,
    "acos": correlation.AdjustedCosine,
    "spcc": correlation.SPCC,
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
        """Ignores the options of other measures, since a grid search crosses them."""
        keys = SIM_OPTION_NAMES - (set() if argument == "sim_options" else {"user_based"})
        for key in given:
            checks.one_of(f"{argument} key", key, keys)
        name = given.get("name")
        if not isinstance(name, str) or name.lower() not in names:
            raise UnknownMeasureError(checks.unknown_name(f"{argument} name", name, names))
        options = {
            key: option.check(key, given.get(key, option.default))
            for key, option in MEASURES[name.lower()].OPTIONS.items()
        }
        return cls(name.lower(), options)

    @classmethod
    def parse_named(cls, given: str | Mapping[str, Any], argument: str) -> "MeasureChoice":
        """From a name, or from a dict with a name and options."""
        return cls.parse(given if isinstance(given, Mapping) else {"name": given}, argument)

    def as_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.options}

    @property
    def uses_baselines(self) -> bool:
        return MEASURES[self.name].USES_BASELINES

    def build(self, oriented: OrientedRatings) -> Measure:
        return MEASURES[self.name](oriented, self.options, self.name)
