"""Writes api.md from the docstrings: `python docs/write_api.py`. A test keeps the page current."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import surprise_isp
from surprise_isp import Recommender, metrics

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Algorithms": "ISP ISPZ ISPPlus KNNBasic KNNWithMeans KNNWithZScore KNNBaseline RPA "
    "MostPopular Trending with_lists WithLists",
    "What every algorithm has": "Recommender",
    "What those methods return": "Recommendation Reason Similar Explanation Term",
    "Files and exports": "load locked write_recommendations recommendation_frame",
    "Ratings and splits": "load_ratings make_ratings ArrayDataset ArrayTrainset KFold TimeSplit "
    "Thinned",
    "Comparing": "compare sweep tune plot_sweep Comparison Differences Tuning",
    "Metrics": " ".join(f"metrics.{name}" for name in metrics.__all__),
    "Your own measure": "Profile",
    "Errors": "ModelFileError NotFittedError",
}
# Other modules of the package call these, and users need not.
INTERNAL = {"compact_copy", "fitted_state", "from_stored", "has_fitted_state", "lister"}
INTERNAL |= {"label"}
# Users get these from a call, and do not construct them.
RETURNED = {"ArrayDataset", "ArrayTrainset", "Comparison", "Differences", "Profile", "Recommender"}
RETURNED |= {"ModelFileError", "NotFittedError", "Tuning", "WithLists"}
INTRODUCTION = """# API reference

Everything here is imported from `surprise_isp`. The page is written from the docstrings, so `help`
shows the same text. Attributes that work as in Surprise, such as `trainset`, `sim` and `bu`, are
described under [the kNN classes](knn.md).
"""


def find(name):
    return getattr(metrics if "." in name else surprise_isp, name.rpartition(".")[2])


def members(kind):
    """Our public methods and properties that no other entry of the page covers."""
    covered = [base for base in kind.__mro__[1:] if base.__name__ in surprise_isp.__all__]
    if kind is surprise_isp.WithLists or kind is surprise_isp.ArrayTrainset:
        # They only pass on, or speed up, what is documented elsewhere.
        return
    for name in dir(kind):
        if name[0] == "_" or name in INTERNAL or any(hasattr(base, name) for base in covered):
            continue
        member = inspect.getattr_static(kind, name)
        is_property = isinstance(member, property | cached_property)
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        is_ours = inspect.isfunction(function) and function.__module__.startswith("surprise_isp")
        if is_ours and not (is_property and issubclass(kind, Recommender)):
            yield name, function, is_property


def call_of(name, function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def text_of(name, documented):
    """The docstring as Markdown, with its Args and Attributes as lists."""
    text = inspect.cleandoc(documented.__doc__ or "")
    if not text or text.startswith(f"{name}("):
        raise ValueError(f"{name} is public, and has no docstring.")
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.M)
    text = re.sub(r"\n {8}", " ", text)
    return re.sub(
        r"^ {4}([\w, ]+):", lambda m: f"- `{m[1].replace(', ', '`, `')}`:", text, flags=re.M
    )


def entries(name):
    found = find(name)
    yield f"### {name}"
    if name not in RETURNED:
        yield f"`{call_of(name, found)}`"
    yield text_of(name, found)
    for member, function, is_property in members(found) if inspect.isclass(found) else ():
        yield f"#### {name}.{member}"
        if not is_property:
            yield f"`{call_of(member, function)}`"
        yield text_of(member, function)


def page():
    parts = [INTRODUCTION.strip()]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(part for name in names.split() for part in entries(name))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
