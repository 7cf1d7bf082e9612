"""Surprise's `Prediction` tuples from an engine's results."""

from cpython.dict cimport PyDict_Copy
from libc.math cimport isnan
from libc.stdint cimport int64_t

from ..runtime._portable cimport allow_interrupt
from ..runtime._tuples cimport named_tuple, prefetch_row, set_field
from ..scoring._scorer cimport Result

from surprise import Prediction

from ..scoring.engine import UNKNOWN_ITEM, UNKNOWN_USER

cdef dict UNKNOWN_SIDES = {UNKNOWN_USER: "user", UNKNOWN_ITEM: "item"}


cpdef dict details_of(int used, int substituted, bint reports_substitutes):
    """The details of a possible prediction."""
    if used < 0:
        return {"unknown": UNKNOWN_SIDES[used]} if used in UNKNOWN_SIDES else {}
    if reports_substitutes:
        return {"actual_k": used, "substituted": substituted}
    return {"actual_k": used}


cpdef str reason_for(int used):
    return "User and/or item is unknown." if used < 0 else "Not enough neighbors."


cpdef dict all_details(double estimate, int used, int substituted, bint reports_substitutes):
    if isnan(estimate):
        return {"was_impossible": True, "reason": reason_for(used)}
    cdef dict details = details_of(used, substituted, reports_substitutes)
    details["was_impossible"] = False
    return details


def make_predictions(
    list rows, const Result[:] results, const double[::1] estimates, bint reports_substitutes
):
    """`rows` are the test set's triples, and `estimates` the final values for them."""
    # Copying one of a few dicts is several times faster than building each.
    cdef dict templates = {}
    cdef list predictions = []
    cdef Py_ssize_t t
    cdef Result result
    cdef object kind = Prediction
    for t in range(min(len(rows), results.shape[0])):
        allow_interrupt(t)
        prefetch_row(rows, t, 3)
        user, item, rating = rows[t]
        result = results[t]
        key = (<int64_t>result.substituted << 32) + 2 * result.used + (isnan(result.estimate) != 0)
        details = templates.get(key)
        if details is None:
            details = templates[key] = all_details(
                result.estimate, result.used, result.substituted, reports_substitutes
            )
        prediction = named_tuple(kind, 5)
        set_field(prediction, 0, user)
        set_field(prediction, 1, item)
        set_field(prediction, 2, rating)
        set_field(prediction, 3, estimates[t])
        set_field(prediction, 4, PyDict_Copy(details))
        predictions.append(prediction)
    return predictions
