"""The list model, straight from its description, in dense float64."""

import numpy as np


class Lists:
    def __init__(self, ratings):
        rows = ratings.by_user
        self.values = np.full((rows.n_rows, rows.n_columns), np.nan)
        self.values[rows.per_entry(np.arange(rows.n_rows)), rows.indices] = rows.data
        self.rated = 1.0 * ~np.isnan(self.values)
        self.mean, self.unit = np.nanmean(self.values), np.nanstd(self.values)
        self.counts, sizes = self.rated.sum(axis=0), self.rated.sum(axis=1)
        self.weights = ((sizes + 1) / (sizes + 1).mean()) ** -0.35

        lead = self.values - self.mean
        of_users = np.nansum(lead, axis=1) / (sizes + 5)
        self.biases = np.nansum(lead - of_users[:, None], axis=0) / (self.counts + 5)
        of_users = np.nansum(lead - self.biases, axis=1) / (sizes + 5)
        self.residuals = np.nan_to_num(lead - self.biases - of_users[:, None]) / self.unit

        self.gram = self.rated.T * self.weights @ self.rated
        self.residual_gram = self.residuals.T * self.weights @ self.residuals
        self.evidence = self.gram * (1 - 1 / np.maximum(self.rated.T @ self.rated, 1))
        np.fill_diagonal(self.evidence, 0)

    def regressed(self, gram, head, fixed, relative):
        """One ridge regression for each item of the head, on the others."""
        weights = np.zeros_like(gram)
        for item in head:
            others = head[head != item]
            block = gram[np.ix_(others, others)]
            penalised = block + np.diag(fixed + relative * block.diagonal())
            weights[others, item] = np.linalg.solve(penalised, gram[others, item])
        return weights

    def links(self, head, settings):
        masses, evidence = self.gram.diagonal(), self.evidence.copy()
        evidence[np.ix_(head, head)] = 0
        assert np.count_nonzero(evidence, axis=1).max() <= 50, "none may be cut"
        dense = self.regressed(self.gram, head, 200 * settings.penalty, 0.7 * settings.penalty)
        return dense + settings.link_weight * evidence / (masses[:, None] + 20)

    def voters(self, user, settings, ages):
        """Each item's weight as a voter. `ages` counts the ratings that came after each."""
        size = self.rated[user].sum()
        mean = (np.nansum(self.values[user]) + 10 * self.mean) / (size + 10)
        lead = (self.values[user] - mean) / self.unit
        weights = 1 + 0.1 * lead + 2.5 * min(1, 12 / size) * np.minimum(lead + 1, 0)
        recency = settings.old_weight + (1 - settings.old_weight) * 0.5 ** (
            ages / settings.half_life
        )
        return np.nan_to_num(np.maximum(weights, -1.5) * recency)

    def chances_and_tastes(self, user, head, settings, ages):
        links, shares = self.links(head, settings), self.counts / len(self.rated)
        voters = self.voters(user, settings, ages)
        votes = np.maximum(voters, 0) @ links + np.minimum(voters, 0) @ np.maximum(links, 0)
        votes += settings.popularity * shares
        fame = (self.counts + 5) / (self.counts + 5).max()
        strengths = np.maximum(links, 0) ** 2
        verdicts = self.residuals[user] @ strengths / (self.rated[user] @ strengths + 0.02**2)
        dense = self.residuals[user] @ self.regressed(self.residual_gram, head, 100, 0.5)
        return np.maximum(
            votes, 1e-6 * shares
        ) * fame**-settings.fame_discount, verdicts + 2 * dense

    def similarities(self):
        masses, energies = self.gram.diagonal(), self.residual_gram.diagonal()
        cosines = self.evidence / np.sqrt(np.outer(masses, masses))
        correlations = self.residual_gram / np.sqrt(np.outer(energies, energies) + 1e-9)
        return cosines * np.minimum(1, masses[:, None] / masses) ** 0.15 * np.exp(correlations - 1)
