from ..runtime.arrays import Flags, Floats, Ids, Positions

def superseded(
    order: Positions, indptr: Positions, items: Ids, n_items: int, times: Floats | None
) -> Flags: ...
