"""Markers, missing values, doubtful columns and the types of ids."""

import uuid
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surprise_isp import ISP, load, load_ratings
from surprise_isp.data.dataset import columns_of

from .loading_helpers import AS_TEXT, CSV, RATINGS, lines, read_content, triples

pytestmark = pytest.mark.filterwarnings("ignore:Skipped", "ignore:There is no header")
STARS = [rating for _, _, rating in RATINGS]


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


def rated(values, **options):
    places = np.arange(len(values))
    return load_ratings(
        pa.table({"user": places // 500, "item": places % 500, "rating": values}), **options
    )


@pytest.mark.parametrize(
    ("ratings", "marker", "count"),
    [
        (STARS, 999, 1),
        (STARS, 9, 4),
        (STARS, -1, 1),
        ([0, *STARS], -1, 9),
        (STARS, -99, 2),
        (STARS, 0, 300),
        ([0, 1] * 20, 99, 3),
        (np.linspace(-10, 10, 77).tolist(), 99, 200),
        (np.linspace(-10, 10, 78).tolist(), 0, 200),
        (STARS * 7_000, 55, 1),
    ],
    ids=lambda value: "" if isinstance(value, list) else None,
)
def test_a_stray_value_is_refused_with_options_that_work(ratings, marker, count):
    values = [*ratings[:7], *[marker] * count, *ratings[7:]]
    with pytest.raises(ValueError, match=rf"row 7 .* {marker} \({count} of .*unrated={marker} "):
        rated(values)
    without = rated(values, unrated=marker)
    assert (columns_of(without).ratings.tolist(), without.n_unrated) == (ratings, count)
    assert len(columns_of(rated(values, rating_scale=(-99, 999)))) == len(values)


def test_several_markers(read):
    content = CSV + "1,1,98\n1,2,99\n1,3,?\n"
    with pytest.raises(ValueError, match=r"line 64: the rating '\?'.*unrated="):
        read(content)
    with pytest.raises(ValueError, match="line 62: the rating 98"):
        read(content, unrated="?")
    assert triples(read(content, unrated=["?", 98, "99"])) == AS_TEXT


def test_a_marker_does_not_replace_an_earlier_rating():
    assert triples(load_ratings([("u", "a", 4), ("u", "a", 0)], unrated=0)) == [("u", "a", 4)]


@pytest.mark.parametrize(
    "values",
    [
        [0] * 90 + [1] * 10,
        [-1, 1] * 30,
        [-1, 0, 0, 0, 0, 0, 1] * 30,
        [-2, -1, 0, 0, 1, 2] * 30,
        [4, 4.5, 5] * 30 + [1],
        [0, *STARS],
        [1] * 80 + [2] * 9 + [5],
        [20, 40, 60, 80, 100] * 9,
    ],
)
def test_other_scales_need_no_options(values):
    assert rated(values).reader.rating_scale == (min(values), max(values))


@pytest.mark.parametrize("size", [200, 5000])
def test_long_tailed_counts_need_no_options(size):
    rng = np.random.default_rng(0)
    for _ in range(30):
        for counts in (
            rng.zipf(2, size),
            rng.zipf(1.6, size) - 1,
            rng.lognormal(3, 1.5, size) // 1,
        ):
            assert rated(counts).reader.rating_scale[1] == counts.max()


_IDS = st.integers(0, 5)


@given(st.dictionaries(st.tuples(_IDS, _IDS), st.integers(-1, 100), min_size=1, max_size=12))
def test_a_small_batch_is_taken_as_it_is(ratings):
    rows = [(*pair, rating) for pair, rating in ratings.items()]
    assert triples(load_ratings(rows)) == rows
    timed = [(*row, 1.7e9 + n) for n, row in enumerate(rows)]
    assert triples(load_ratings(timed)) == rows


def test_missing_values_are_counted(read):
    missing = "NA,b,NULL\nc,d,NaN\ne,f,n/a\ng,h,NA\n,i,3\nj, ,4\n,,\n"
    for header in ("user,item,rating\n", ""):
        with pytest.warns(UserWarning, match="4 row.* empty rating|2 row.* empty id"):
            data = read(header + missing + "NA,NULL,2\n")
        assert (triples(data), data.n_empty) == ([("NA", "NULL", 2)], 6)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("pattern", "message", "options"),
    [
        ("{0},{1},{n},{2}", "more than one column could be", {"rating": 3}),
        ("{n},{0},{1},{2}", "may number the rows", {"user": 1, "item": 2, "rating": 3}),
        ("{n}7,{0},{1},{2}", "more than one column could be", {"user": 1, "item": 2, "rating": 3}),
    ],
)
def test_rival_columns_without_a_header(read, tmp_path, as_frame, pattern, message, options):
    def loader(path, **options):
        return load_ratings(
            pd.read_csv(path, header=None, dtype=str) if as_frame else path, **options
        )

    with pytest.raises(ValueError, match=rf"(?s){message}.*It begins.*101.*rating="):
        read(lines(pattern), loader)
    assert triples(read(lines(pattern), loader, **options)) == AS_TEXT


def test_a_frame_without_names_has_times():
    with pytest.warns(UserWarning, match="by timestamp"):
        assert triples(load_ratings(pd.DataFrame([(1, 1, 5, 2e9), (1, 1, 2, 1e9)]))) == [(1, 1, 5)]


def test_a_column_that_is_constant_per_item_is_no_rating(read):
    content = "user,item,liking,score\n" + lines("{0},{1},{2},{1}.5")
    with pytest.raises(ValueError, match="'score' is the same for all users of an item"):
        read(content)
    assert triples(read(content, rating="liking")) == AS_TEXT
    assert len(read(content, rating="score").raw_ratings) == len(RATINGS)


@pytest.mark.filterwarnings("ignore:The first row")
@pytest.mark.parametrize(
    "content",
    [
        "user_id:token\titem_id:token\trating:float\n" + lines("{}\t{}\t{}"),
        "0,1,2\n" + lines(),
        ",0,1,2\n" + lines("{n},{0},{1},{2}"),
        '"user" "item" "rating"\n' + lines('"{n}" {0} {1} {2}'),
        lines("{}\t\t{}\t\t{}"),
        lines("{}\t\t{}\t{}", RATINGS[:30]) + lines("{}\t{}\t\t\t{}", RATINGS[30:]),
        "user,item,rating\n" + lines('{},"=""{}""",{}'),
        "user,item,rating,review\n"
        + lines("{},{},{},").replace("\n", f'"{"so " * 99_000}\n"\n', 1),
    ],
    ids=range(8),
)
def test_files_from_other_programs(read, content):
    assert triples(read(content)) == AS_TEXT


def test_the_first_row_can_be_settled(read):
    with pytest.warns(UserWarning, match="read as data.*header=True"):
        assert len(read("0,1,2\n0,2,3\n").raw_ratings) == 2
    assert len(read("0,1,2\n0,2,3\n", header=True).raw_ratings) == 1
    assert len(read("0,1,2\n1,2,3\n", header=False).raw_ratings) == 2
    assert triples(read("user,item,3\n", header=False)) == [("user", "item", 3)]


def test_a_value_too_many_in_every_row_is_no_row_name(read):
    with pytest.raises(ValueError, match="expected 3 values, got 4"):
        read("user,item,rating\n" + lines("{n},{1},{2},1700000000"))


def test_a_frames_index():
    frame = pd.DataFrame(RATINGS, columns=["userId", "movieId", "rating"])
    for indexed in (
        frame.set_index("userId"),
        frame.set_index("userId", drop=False),
        frame.set_index(["userId", "movieId"])["rating"],
        frame.rename_axis("uid").set_axis(range(5, 65)),
    ):
        assert triples(load_ratings(indexed)) == RATINGS


def test_the_summary_shows_how_it_was_read(read):
    summary = repr(read(lines("{0},{1},{2},17{n:02}000000") + "1,2,,\n")).splitlines()
    assert summary[0] == "60 ratings, 12 users, 9 items, scale 1 to 5"
    assert summary[2].split() == ["user", "column", "0", "'101',", "'102',", "'103',", "..."]
    assert summary[5].endswith("column 3  2023-11-14 to 2025-09-27")
    assert "right way round" in summary[6]
    assert summary[7] == "Left out: 1 empty."
    with pytest.warns(UserWarning, match="without times"):
        assert "'soon' is unreadable" in repr(read("user,item,rating,date\n1,2,3,soon\n"))
    assert "unreadable" not in repr(read("user,item,rating,date\n1,2,3,soon\n", timestamp=False))


@pytest.mark.parametrize("twin", ["Zoë\xa0Lee", "Zoë  Lee", "Zoë Lee.0", "Zoë Lee\u200b"])
def test_ids_that_look_alike_are_reported(twin):
    with pytest.warns(UserWarning, match="1 user id.* only in spacing"):
        load_ratings([("Zoë Lee", "a", 1), (twin, "a", 2)])


def test_ids_that_were_written_as_floats_are_reported(read):
    with pytest.warns(UserWarning, match=r"Every user ends in \.0"):
        assert triples(read("user,item,rating\n1.0,a,4\n")) == [("1.0", "a", 4)]


def test_ids_that_a_spreadsheet_rounded_are_reported(read):
    with pytest.warns(UserWarning, match="rounded by a spreadsheet"):
        read("user,isbn,rating\n1,9.78044E+12,4\n")


_UUIDS = [uuid.UUID(int=n) for n in (1, 2**100)]


@pytest.mark.parametrize(
    ("make", "ids", "expected"),
    [
        (pd.DataFrame, _UUIDS, list(map(str, _UUIDS))),
        (pl.DataFrame, _UUIDS, list(map(str, _UUIDS))),
        (pa.table, pa.array([each.bytes for each in _UUIDS], pa.uuid()), list(map(str, _UUIDS))),
        (pd.DataFrame, [Decimal(7), Decimal(10**20)], [7, 10**20]),
        (pl.DataFrame, [Decimal("7.5"), Decimal("8.5")], ["7.5", "8.5"]),
        (pd.DataFrame, np.array([1, 2**64 - 1], np.uint64), [1, 2**64 - 1]),
        (pd.DataFrame, np.array([1, 2**64 - 1], object), [1, 2**64 - 1]),
    ],
)
def test_ids_of_other_types_can_be_saved(make, ids, expected, tmp_path):
    data = load_ratings(make({"user": ids, "item": ["a", "a"], "rating": [1, 2]}))
    ISP().fit(data.build_full_trainset()).save(tmp_path / "model")
    trainset = load(tmp_path / "model").trainset
    assert [trainset.to_raw_uid(inner) for inner in (0, 1)] == expected


@pytest.mark.parametrize("ids", [np.array([1, 2**53 + 1], float), np.float32([1, 2**24 + 1])])
def test_float_ids_that_lost_digits_are_refused(ids):
    with pytest.raises(ValueError, match=r"row 1 .*too large to be exact"):
        load_ratings(pd.DataFrame({"user": ids, "item": 1, "rating": 1}))


def test_float32_ratings_fit_their_scale():
    data = rated(np.float32([0.1, 4.9]), rating_scale=(0.1, 4.9))
    assert [row[2] for row in data.raw_ratings] == [0.1, 4.9]
