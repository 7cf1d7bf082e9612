"""Every algorithm, in the forms that take different code paths."""

from functools import partial

import pytest

from surprise_isp import (
    ISP,
    ISPZ,
    RPA,
    ISPPlus,
    KNNBaseline,
    KNNBasic,
    KNNWithMeans,
    KNNWithZScore,
    MostPopular,
)

ALGORITHMS = {
    "ISP": partial(ISP),
    "ISPZ": partial(ISPZ),
    "ISP-users": partial(ISP, sim_options={"user_based": True}),
    "ISP-jmsd": partial(ISP, sim_options={"name": "jmsd"}),
    "ISPPlus": partial(ISPPlus),
    "MostPopular": partial(MostPopular),
    "RPA": partial(RPA),
    "RPA-items": partial(RPA, sim_options={"name": "jmsd", "user_based": False}, min_overlap=2),
    "KNNBasic": partial(KNNBasic),
    "KNNWithMeans": partial(KNNWithMeans, sim_options={"name": "z_kl"}),
    "KNNWithZScore": partial(KNNWithZScore, sim_options={"name": "spcc"}, neighborhood="global"),
    "KNNBaseline": partial(
        KNNBaseline, sim_options={"name": "pearson_baseline", "user_based": False}
    ),
}

every_algorithm = pytest.mark.parametrize("make", ALGORITHMS.values(), ids=ALGORITHMS)
