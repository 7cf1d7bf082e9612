"""The two papers and RPA, formula by formula and as slowly as that takes.

x is the compared side and y the other; each is a list of {other id: rating} dicts.
"""

from functools import cache
from math import copysign, floor, log2, sqrt


def sides(trainset, user_based):
    users = [dict(trainset.ur[u]) for u in trainset.all_users()]
    items = [dict(trainset.ir[i]) for i in trainset.all_items()]
    return (users, items) if user_based else (items, users)


def mean(ratings):
    return sum(ratings.values()) / len(ratings)


def std(ratings):
    centre = mean(ratings)
    return sqrt(sum((r - centre) ** 2 for r in ratings.values()) / len(ratings))


def kl_divergence(q_a, q_b):
    return sum(a * log2(a / b) for a, b in zip(q_a, q_b, strict=True) if a != b)


def smoothed(shares, delta):
    return [(delta + share) / (1 + delta * len(shares)) for share in shares]


def symmetric_kl(q_a, q_b):
    return 1 / (1 + (kl_divergence(q_a, q_b) + kl_divergence(q_b, q_a)) / 2)


def vague_kl(x, y, alpha=True, delta=0.000009):
    y_means = [mean(ratings) for ratings in y]

    def vague_set(ratings):
        p = sum(r > y_means[other] + 1e-9 for other, r in ratings.items()) / len(ratings)
        return smoothed([p**2, (1 - p) ** 2, 2 * p * (1 - p), p], delta)

    sets = [vague_set(ratings) for ratings in x]

    def similarity(a, b):
        if not alpha:
            return 1 / (1 + kl_divergence(sets[a], sets[b]))
        w = len(x[a]) / (len(x[a]) + len(x[b]))
        return 1 / (1 + kl_divergence([w * q for q in sets[a]], [(1 - w) * q for q in sets[b]]))

    return [[similarity(a, b) for b in range(len(x))] for a in range(len(x))]


def z_kl(x, y, delta=0.5, bin_width=0.1, z_max=4):
    n_outer = round(z_max / bin_width)
    moments = [(mean(ratings), std(ratings)) for ratings in y]

    def histogram(ratings):
        counts = [0] * (2 * n_outer + 1)
        for other, r in ratings.items():
            centre, spread = moments[other]
            z = (r - centre) / spread if spread > 1e-9 else 0
            steps = min(floor(abs(z) / bin_width + 0.5 + 1e-9), n_outer)
            counts[n_outer + int(copysign(steps, z))] += 1
        return smoothed([count / len(ratings) for count in counts], delta)

    histograms = [histogram(ratings) for ratings in x]
    return [[symmetric_kl(a, b) for b in histograms] for a in histograms]


def nearest(sims, a, k, rounded=True):
    others = [b for b in range(len(sims[a])) if b != a]
    return sorted(others, key=lambda b: (-(round(sims[a][b], 12) if rounded else sims[a][b]), b))[
        :k
    ]


def isp(x, sims, substitute_sims, a, other, neighbours):
    """(estimate, actual_k, substituted), from a's `nearest`. The estimate may be None."""
    total = weights = used = substituted = 0
    for b in neighbours:
        if sims[a][b] <= 0:
            continue
        if other in x[b]:
            weight, rating = sims[a][b], x[b][other]
        elif substitute_sims is None:
            continue
        else:
            best = max(substitute_sims[other][v] for v in x[b])
            equals = {v: r for v, r in x[b].items() if substitute_sims[other][v] >= best - 1e-12}
            weight, rating = best * sims[a][b], mean(equals)
            substituted += 1
        total += weight * (rating - mean(x[b]))
        weights += weight
        used += 1
    return (mean(x[a]) + total / weights if used else None), used, substituted


def rpa(x, sims, options, rounded=True):
    """The function from (a, other, level) to (estimate, actual_k, substituted)."""

    @cache
    def ranking(a, strategy):
        return [
            b
            for b in nearest(sims, a, len(x), rounded)
            if (round(sims[a][b], 12) if rounded else sims[a][b]) > 0
            and ("+" not in strategy or len(x[a].keys() & x[b]) >= options.min_overlap)
        ]

    @cache
    def predict(a, other, level):
        strategy = options.strategy if level < options.depth else "BS"
        ranked, chosen = ranking(a, strategy), set()
        if strategy != "SS":
            chosen.update([b for b in ranked if other in x[b]][: options.k])
        if "BS" not in strategy:
            chosen.update(ranked[: options.k_similar])
        terms = [(sims[a][b], x[b][other] - mean(x[b])) for b in chosen if other in x[b]]
        estimated = [
            (options.discount * sims[a][b], predict(b, other, level + 1)[0] - mean(x[b]))
            for b in chosen
            if other not in x[b] and options.discount
        ]
        terms += estimated
        estimate = mean(x[a])
        if terms and (level or len(terms) >= options.min_k):
            estimate += sum(w * deviation for w, deviation in terms) / sum(w for w, _ in terms)
        return estimate, len(terms), len(estimated)

    return predict
