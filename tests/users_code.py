"""A user's own classes and measure. The stored pickles name them, so they must stay here."""

import numpy as np

from surprise_isp import ISP, KNNBaseline


class Damped(ISP):
    def __init__(self, damping):
        super().__init__(k=10)
        self.damping = damping
        self.itself = {"algo": self}

    def estimate(self, u, i):
        estimate, details = super().estimate(u, i)
        mean = self.trainset.global_mean
        return mean + self.damping * (estimate - mean), details


class OwnBaselines(KNNBaseline):
    def compute_baselines(self):
        trainset = self.trainset
        return np.linspace(-0.5, 0.5, trainset.n_users), np.linspace(0.3, -0.3, trainset.n_items)


def shared_share(a, b, count, power=1.0):
    return (count / (a.count + b.count)) ** power
