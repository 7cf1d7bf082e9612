"""Brings what an earlier release stored up to the present format, a version at a time.

Model files and pickles share the versions, and the arrays of what was learned.
"""

from typing import Any

import numpy as np

from ..runtime.arrays import Arrays

FORMAT_VERSION = 3
# By version, the names of the arrays that the next one learns differently. They are learned again.
_OUTDATED: dict[int, tuple[str, ...]] = {1: ("blend_",), 2: ("lists_", "timed_lists_")}


def migrated_arrays(version: int, arrays: Arrays) -> Arrays:
    outdated = sum((_OUTDATED[older] for older in range(version, FORMAT_VERSION)), ())
    if version < 3 and "blend_weights" in arrays:
        # It was not measured then, so an unknown user gets the estimates that were stored.
        arrays = arrays | {"blend_stranger_trust": np.ones(1)}
    return {name: array for name, array in arrays.items() if not name.startswith(outdated)}


def migrated_settings(version: int, settings: dict[str, Any]) -> dict[str, Any]:
    if version < 2:
        settings = settings | {"clipping_scale": settings["rating_scale"]}
        if settings["algorithm"] == "ISPPlus":
            # It is learned again, and must give the same model each time that the file opens.
            seed = settings["options"]["random_state"] or 0
            settings["options"] = settings["options"] | {"random_state": seed}
    if version < 3:
        # Nothing says whether the scale was given, and a given one is the safer: it refuses.
        settings = settings | {"scale_is_guessed": False, "time_format": {}, "only_time": None}
    return settings
