"""The DATA argument."""

import sys
import zipfile
from contextlib import redirect_stdout
from http.client import HTTPException
from pathlib import Path

from surprise import Dataset
from surprise.builtin_datasets import BUILTIN_DATASETS

from ..data.dataset import describe
from ..data.synthetic import make_ratings
from ..runtime.checks import one_of


def load_data(source: str | None, seed: int) -> tuple[Dataset, str]:
    """The dataset, and a line that describes it."""
    if source is None:
        data = make_ratings(seed=seed)
        return data, f"Synthetic data (make_ratings, seed {seed}): {describe(data)}"
    data = _load_builtin(one_of("data set", source, BUILTIN_DATASETS))
    return data, f"{source}: {describe(data)}"


def _load_builtin(name: str) -> Dataset:
    builtin = BUILTIN_DATASETS[name]
    try:
        with redirect_stdout(sys.stderr):
            return Dataset.load_builtin(name, prompt=False)
    except (OSError, HTTPException, zipfile.BadZipFile) as error:
        raise OSError(
            f"Could not download {name} ({error}). Fetch {builtin.url} another way and unzip it "
            f"so that {Path(builtin.path)} exists, or leave DATA out to use synthetic ratings."
        ) from error
