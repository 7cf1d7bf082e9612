from ._co_rating import CoRatingKernel
from ._grid import Grid
from ._tally import Tally

class SumsKernel(CoRatingKernel):
    def find_shortcut(self) -> Grid | Tally | None: ...
    def take_shortcut(self, shortcut: Grid | Tally | None) -> None: ...
