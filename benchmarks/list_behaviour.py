"""Whether lists make sense, by the genres of ml-latest-small; and what novelty costs."""

import csv
from collections import Counter
from itertools import permutations
from statistics import mean

import numpy as np

from surprise_isp import ISP, ISPPlus, KFold, load_ratings, metrics
from surprise_isp.algorithms.catalog import ALGORITHMS

from . import datasets
from .harness import FIGURES, print_table

PROBED = ("Horror", "Romance", "Animation", "War", "Sci-Fi", "Musical")
SERIES = ("Star Wars: Episode", "Lord of the Rings: The", "Harry Potter and", "Toy Story", "Matrix")
NOVELTIES = (0, 0.2, 0.4, 0.6, 0.8, 1)
_YEAR = 365 * 86_400


class Films:
    def __init__(self):
        self.trainset = datasets.load("ml-latest-small").build_full_trainset()
        with (
            datasets.PATHS["ml-latest-small"].with_name("movies.csv").open(encoding="utf-8") as file
        ):
            rows = list(csv.reader(file))[1:]
        self.titles = {row[0]: row[1] for row in rows}
        self.genres = {row[0]: set(row[2].split("|")) for row in rows}
        self.counts = self.trainset.ratings.by_item.sizes
        self.popular = self.trainset.ratings.items.take(np.argsort(-self.counts, kind="stable"))

    def most_rated(self, genre, without):
        return [i for i in self.popular if self.genres[i] & {genre, without} == {genre}][:6]


def _probe(films, algo, use_time):
    """Six films of one genre get 5 stars and six of another 1, for each ordered pair."""

    def listed(history):
        return {entry.item for entry in algo.recommend(history=history, use_time=use_time)}

    lists = {
        (a, b): listed(
            dict.fromkeys(films.most_rated(a, b), 5) | dict.fromkeys(films.most_rated(b, a), 1)
        )
        for a, b in permutations(PROBED, 2)
    }
    loved = mean(a in films.genres[item] for (a, _), items in lists.items() for item in items)
    shared = max(len(items & lists[b, a]) for (a, b), items in lists.items())
    sequels = 0
    for name in SERIES:
        parts = [item for item in films.popular if name in films.titles[item]]
        hated = parts[: min(3, len(parts) - 1)]
        sequels += len(listed(dict.fromkeys(hated, 1)) & set(parts))
    return f"{loved:.2f}", shared, sequels


def probe(films):
    def rows():
        for name in [name for name in ALGORITHMS if name not in ("MostPopular", "Trending")]:
            algo = ALGORITHMS[name](verbose=False).fit(films.trainset)
            yield name, *_probe(films, algo, True), *_probe(films, algo, False)

    header = ["In the loved genre", "Most shared", "Sequels"]
    print_table("The genre probe", ["Class", *header, *(f"{x}, no time" for x in header)], rows())


def variety(films):
    algo = ISP().fit(films.trainset)
    anonymous = {entry.item for entry in algo.recommend(n=20)}
    entries = [entry for _, found in algo.recommend_all() for entry in found]
    counts = Counter(entry.item for entry in entries)

    # Thirty users rate only their own sixty items, and were last active a year ago.
    rows, rng = datasets.load("ml-latest-small").raw_ratings, np.random.default_rng(0)
    end, members = max(row[3] for row in rows) - _YEAR, [f"member {n}" for n in range(30)]
    rows += [
        (user, f"own {item}", float(rng.integers(3, 6)), end - _YEAR * rng.random())
        for user in members
        for item in rng.choice(60, 15, replace=False)
    ]
    lists = ISP().fit(load_ratings(rows).build_full_trainset()).recommend_all(users=members)
    own = mean(entry.item.startswith("own") for _, found in lists for entry in found)
    figures = [
        ("Entries from the anonymous top 20", f"{mean(e.item in anonymous for e in entries):.0%}"),
        ("Films on any list", len(counts)),
        ("The most lists that one film is on", max(counts.values())),
        ("Personalised entries", f"{mean(entry.personalized for entry in entries):.0%}"),
        ("A separate community's own items", f"{own:.0%}"),
    ]
    print_table("Everyone's top 10", ["What", "Figure"], figures)


def similar(films):
    algo, known = ISP().fit(films.trainset), films.popular[: np.count_nonzero(films.counts >= 10)]

    def row(measure):
        lists, genres = dict(algo.similar_items_all(10, known, measure=measure)), films.genres
        pairs = ((genres[a], genres[b]) for a, found in lists.items() for b, _ in found)
        overlap = mean(len(a & b) / len(a | b) for a, b in pairs)
        return (
            measure or "The default",
            f"{overlap:.3f}",
            "; ".join(films.titles[b] for b, _ in lists["1"][:3]),
        )

    measures = None, "overlap_cosine", "pearson_baseline", "vague_kl"
    print_table(
        "Similar items", ["Measure", "Genre overlap", "Most like Toy Story"], map(row, measures)
    )


def novelty():
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes, rows = figure.subplots(), []
    for name in ("ml-100k", "ml-1m", "ml-latest-small"):
        trainset, testset = next(KFold(5, random_state=0).split(datasets.load(name)))
        algo, points = ISPPlus().fit(trainset), []
        for level in NOVELTIES:
            lists = dict(algo.recommend_all(novelty=level))
            points.append(
                (
                    metrics.coverage(lists, trainset) * trainset.n_items,
                    metrics.ndcg(lists, testset, trainset),
                )
            )
            axes.annotate(f"{level:g}", points[-1], xytext=(4, 4), textcoords="offset points")
        axes.plot(*zip(*points, strict=True), "o-", label=name)
        rows.append([name, *(f"{gain:.3f}, {count:,.0f}" for count, gain in points)])
    axes.set(xlabel="Items in anyone's top 10", ylabel="nDCG@10", title="ISPPlus at each novelty")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(FIGURES / "novelty.png", dpi=110)
    print_table("nDCG@10, and items listed", ["Data", *map(str, NOVELTIES)], rows)


if __name__ == "__main__":
    catalogue = Films()
    probe(catalogue)
    variety(catalogue)
    similar(catalogue)
    novelty()
