from ...similarity._kernel import RowCache
from ._substitutes import GroupedRaters, SubstituteSearch

class RowSearch(SubstituteSearch):
    def __init__(self, rows: RowCache, raters: GroupedRaters) -> None: ...
