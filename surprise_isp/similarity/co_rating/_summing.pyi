from ._grid import Grid
from ._tally import Tally
from ._traversal import CoRatingKernel

class SumsKernel(CoRatingKernel):
    def find_shortcut(self) -> Grid | Tally | None: ...
    def take_shortcut(self, shortcut: Grid | Tally | None) -> None: ...
