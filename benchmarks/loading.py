"""Reading ML-1M, a whole cross-validation script, and the command line's start-up."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import surprise
from surprise.model_selection import cross_validate

import surprise_isp

from .datasets import PATHS
from .harness import added_mb, in_fresh_process, median_seconds, print_table, ratio, seconds


def read(ours):
    return (
        surprise_isp.load_ratings(PATHS["ml-1m"])
        if ours
        else surprise.Dataset.load_builtin("ml-1m")
    )


def build(ours):
    data = read(ours)
    return data, data.build_full_trainset()


def script(ours):
    if ours:
        algo, cv = surprise_isp.ISP(), surprise_isp.KFold(5, random_state=0)
    else:
        algo = surprise.KNNBasic(sim_options={"user_based": False}, verbose=False)
        cv = surprise.model_selection.KFold(5, random_state=0)
    return cross_validate(algo, read(ours), cv=cv)


def both(label, measure, work, repeats):
    """Each run has a new process, so ours also pays for importing pyarrow."""
    ours, theirs = (
        median(in_fresh_process(measure, partial(work, side)) for _ in range(count))
        for side, count in ((True, 5), (False, repeats))
    )
    return label, ours, theirs, ratio(theirs, ours)


def start_up():
    def run(*command):
        return median_seconds(partial(subprocess.run, command, check=True, capture_output=True), 11)

    program = Path(sys.executable).with_name("surprise-isp")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        surprise_isp.ISP().fit(build(ours=True)[1]).save(model)
        importing = run(sys.executable, "-c", "import surprise")
        for label, arguments in (
            ("--help", []),
            ("recommend --user", ["recommend", model, "--user", "1"]),
        ):
            ours = run(program, *(arguments or [label]))
            yield label, ours, importing, ratio(ours, importing)


if __name__ == "__main__":
    cases = [
        ("Load and build the trainset, seconds", seconds, build, 5),
        ("The same, MB added", added_mb, build, 1),
        ("Load and cross-validate, seconds", seconds, script, 1),
    ]
    print_table("ML-1M", ["Task", "Ours", "Surprise", "Ratio"], (both(*case) for case in cases))
    print_table("Start-up", ["Command", "Seconds", "import surprise", "Times as long"], start_up())
