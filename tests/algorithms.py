"""Every algorithm, in the forms that take different code paths."""

from functools import partial

import pytest

from surprise_isp import ISP, ISPZ

ALGORITHMS = {
    "ISP": partial(ISP),
    "ISPZ": partial(ISPZ),
    "ISP-users": partial(ISP, sim_options={"user_based": True}),
}

every_algorithm = pytest.mark.parametrize("make", ALGORITHMS.values(), ids=ALGORITHMS)
