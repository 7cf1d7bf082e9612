from ..runtime.arrays import Floats
from ._lists import Lists

def best_biases(lists: Lists, mean: float, column_biases: Floats, penalty: float) -> Floats: ...
def descend(
    by_user: Lists,
    mean: float,
    user_biases: Floats,
    item_biases: Floats,
    rate: float,
    penalty: float,
) -> None: ...
