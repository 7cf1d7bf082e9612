"""The comparison measures, one pair at a time."""

from functools import cache
from math import exp, sqrt

from .reference import mean, smoothed, std, symmetric_kl


def sigmoid(t):
    return 1 / (1 + exp(-t))


def cosine(pairs):
    pairs = [(a if abs(a) > 1e-11 else 0, b if abs(b) > 1e-11 else 0) for a, b in pairs]
    norm = sqrt(sum(a * a for a, _ in pairs) * sum(b * b for _, b in pairs))
    return sum(a * b for a, b in pairs) / norm if norm else 0


class Measures:
    """Each method takes two {y: rating} dicts."""

    NEED_NO_CO_RATINGS = ("kl", "weighted_kl", "alpha_divergence", "bcf", "bcf_med", "klcf")

    def __init__(self, y, scale, levels):
        self.y, self.levels = y, levels
        self.middle, self.width = sum(scale) / 2, scale[1] - scale[0]
        self.level, self.kl_between = cache(self.level), cache(self.kl_between)
        self.y_means = [mean(ratings) for ratings in y]
        self.y_shares = [self.shares(ratings) for ratings in y]

    def matrix(self, name, x):
        always = name in self.NEED_NO_CO_RATINGS
        return [[getattr(self, name)(a, b) if always or a.keys() & b else 0 for b in x] for a in x]

    def common(self, a, b):
        return [(a[y], b[y], self.y_means[y]) for y in a if y in b]

    def level(self, rating):
        return min(reversed(self.levels), key=lambda level: round(abs(level - rating), 10))

    def shares(self, ratings):
        binned = [self.level(rating) for rating in ratings.values()]
        return [binned.count(level) / len(binned) for level in self.levels]

    def pcc(self, a, b):
        return cosine([(r - mean(a), s - mean(b)) for r, s, _ in self.common(a, b)])

    def cpcc(self, a, b):
        return cosine([(r - self.middle, s - self.middle) for r, s, _ in self.common(a, b)])

    def acos(self, a, b):
        return cosine([(r - m, s - m) for r, s, m in self.common(a, b)])

    def spcc(self, a, b):
        return self.pcc(a, b) * sigmoid(len(a.keys() & b) / 2)

    def jaccard(self, a, b):
        return len(a.keys() & b) / len(a.keys() | b)

    def overlap_cosine(self, a, b):
        return len(a.keys() & b) / sqrt(len(a) * len(b))

    def rjaccard(self, a, b):
        only_a, only_b = len(a.keys() - b), len(b.keys() - a)
        return 1 / (1 + 1 / len(a.keys() & b) + only_a / (1 + only_a) + 1 / (1 + only_b))

    def agreement(self, a, b):
        common = self.common(a, b)
        return 1 - sum((r - s) ** 2 for r, s, _ in common) / (len(common) * self.width**2 or 1)

    def jmsd(self, a, b):
        return self.jaccard(a, b) * self.agreement(a, b)

    def rjmsd(self, a, b):
        return self.rjaccard(a, b) * self.agreement(a, b)

    def tmj(self, a, b):
        common = self.common(a, b)
        sides = sqrt(sum(r * r for r, _, _ in common)) + sqrt(sum(s * s for _, s, _ in common))
        distance = sqrt(sum((r - s) ** 2 for r, s, _ in common))
        return (1 - distance / sides) * self.jaccard(a, b) if sides else 0

    def pip(self, a, b):
        total = 0
        for r, s, m in self.common(a, b):
            agree = (r - self.middle) * (s - self.middle) >= 0
            proximity = (2 * self.width + 1 - (abs(r - s) if agree else 2 * abs(r - s))) ** 2
            strength = (abs(r - self.middle) + 1) * (abs(s - self.middle) + 1)
            same_side = round(r - m, 9) * round(s - m, 9) > 0
            popularity = 1 + ((r + s) / 2 - m) ** 2 if same_side else 1
            total += proximity * (strength if agree else 1 / strength) * popularity
        return total

    def pss(self, r, s, m):
        significance = sigmoid(abs(r - self.middle) * abs(s - self.middle))
        return (1 - sigmoid(abs(r - s))) * significance * (1 - sigmoid(abs((r + s) / 2 - m)))

    def urp(self, a, b):
        return 1 - sigmoid(abs(mean(a) - mean(b)) * abs(std(a) - std(b)))

    def nhsm(self, a, b):
        common = self.common(a, b)
        overlap = len(common) / (len(a) * len(b))
        return sum(self.pss(*entry) for entry in common) * overlap * self.urp(a, b)

    def os(self, a, b):
        terms = [1 if r == s else exp(-abs(r - s) / max(r, s)) for r, s, _ in self.common(a, b)]
        return exp(-(len(self.y) - len(terms)) / len(self.y)) * sum(terms) / len(terms)

    def kl_of(self, shares_a, shares_b):
        return symmetric_kl(smoothed(shares_a, 0.000009), smoothed(shares_b, 0.000009))

    def kl_between(self, i, j):
        return self.kl_of(self.y_shares[i], self.y_shares[j])

    def kl(self, a, b):
        return self.kl_of(self.shares(a), self.shares(b))

    def bhattacharyya_sum(self, a, b, centre, norm):
        if min(norm(a), norm(b)) <= 1e-9:
            return self.jaccard(a, b)
        total = sum(
            sum(sqrt(p * q) for p, q in zip(self.y_shares[i], self.y_shares[j], strict=True))
            * (r - centre(a))
            * (s - centre(b))
            for i, r in a.items()
            for j, s in b.items()
        )
        return self.jaccard(a, b) + total / (norm(a) * norm(b))

    def bcf(self, a, b):
        return self.bhattacharyya_sum(a, b, mean, std)

    def bcf_med(self, a, b):
        def norm(ratings):
            return sqrt(sum((r - self.middle) ** 2 for r in ratings.values()))

        return self.bhattacharyya_sum(a, b, lambda _: self.middle, norm)

    def klcf(self, a, b):
        total = sum(
            self.kl_between(i, j)
            * self.pss(self.level(r), self.level(s), (self.y_means[i] + self.y_means[j]) / 2)
            for i, r in a.items()
            for j, s in b.items()
        )
        return sigmoid(len(a.keys() & b) / len(a)) * self.urp(a, b) * total

    def spearman(self, a, b):
        def centred_ranks(ratings):
            ordered = sorted(ratings)
            middle = (len(ratings) - 1) / 2
            return [ordered.index(r) + (ordered.count(r) - 1) / 2 - middle for r in ratings]

        of_a, of_b, _ = zip(*self.common(a, b), strict=True)
        return cosine(zip(centred_ranks(of_a), centred_ranks(of_b), strict=True))

    def weighted_kl(self, a, b):
        share = len(a) / (len(a) + len(b))
        q_a, q_b = (smoothed(self.shares(ratings), 0.000009) for ratings in (a, b))
        return symmetric_kl([share * q for q in q_a], [(1 - share) * q for q in q_b])

    def alpha_divergence(self, a, b):
        alpha = len(a) / (len(a) + len(b))
        shares = zip(self.shares(a), self.shares(b), strict=True)
        divergence = (1 - sum(p**alpha * q ** (1 - alpha) for p, q in shares)) / (alpha - alpha**2)
        return (1 + self.jaccard(a, b)) / 2 / (1 + divergence)
