from ...similarity.distribution._vague_kl import VagueKernel
from ._substitutes import GroupedRaters, SubstituteSearch

class PeakSearch(SubstituteSearch):
    def __init__(self, kernel: VagueKernel, raters: GroupedRaters) -> None: ...
