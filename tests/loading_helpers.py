"""Small rating sets, and shorthand for loading them."""

import random

from surprise_isp import load_ratings

_RANDOM = random.Random(0)
# 12 users, who each rate 5 of 9 items.
RATINGS = [
    (user, item, float(_RANDOM.choice([1, 2, 3, 3, 4, 4, 4, 5, 5])))
    for user in range(101, 113)
    for item in sorted(_RANDOM.sample(range(21, 30), 5))
]
AS_TEXT = [(str(user), str(item), rating) for user, item, rating in RATINGS]


def lines(pattern="{},{},{:g}", rows=RATINGS):
    """`n` in the pattern is the row's number."""
    return "".join(pattern.format(*row, n=n) + "\n" for n, row in enumerate(rows))


CSV = "user,item,rating\n" + lines()


def read_content(folder, content, reader=load_ratings, **options):
    path = folder / "ratings.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return reader(path, **options)


def triples(data):
    return [row[:3] for row in data.raw_ratings]
