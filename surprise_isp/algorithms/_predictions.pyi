from typing import Any

from surprise import Prediction

from ..runtime.arrays import Floats
from ..scoring.engine import Results

def details_of(used: int, substituted: int, reports_substitutes: bool) -> dict[str, Any]: ...
def all_details(
    estimate: float, used: int, substituted: int, reports_substitutes: bool
) -> dict[str, Any]: ...
def reason_for(used: int) -> str: ...
def make_predictions(
    rows: list[Any], results: Results, estimates: Floats, reports_substitutes: bool
) -> list[Prediction]: ...
