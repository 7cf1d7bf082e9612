import datetime as dt
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surprise import Dataset, Reader

from surprise_isp import KFold, load_ratings
from surprise_isp.data import columns
from surprise_isp.data.dataset import columns_of
from surprise_isp.data.times import to_seconds

UTC = dt.timezone.utc
NOON = dt.datetime(2024, 1, 31, 12, tzinfo=UTC).timestamp()
MIDNIGHT = NOON - 12 * 3600


@pytest.mark.parametrize(
    "value",
    [
        *(NOON, int(NOON) * 10**3, int(NOON) * 10**6, int(NOON) * 10**9, f" {NOON} "),
        *(45322.5, 20240131120000, "202401311200", "20240131T120000Z"),
        *("2024-01-31 12:00", "2024-01-31T13:00:00+01:00", "2024-01-31T12:00:00.000000000Z"),
        *("2024/1/31 12:00:00", "31.01.2024 12:00", "31.01.24 12:00", "1/31/24 12:00 PM"),
        "Wed Jan 31 2024 13:00:00 GMT+0100 (Central European Standard Time)",
        *("2024-01-31 07:00 UTC-5", "Wed, 31 Jan 2024 07:00:00 EST", "31-Jan-2024 12:00"),
        *("Wed Jan 31 12:00:00 +0000 2024", "January 31, 2024 at 12:00\u202fp.m."),
        *("31/01/2024 12:00:00 p. m.", "31/01/2024 12:00:00\xa0p.\xa0m.", "31 Jan 2024 12 PM"),
        *("2024-01-31 12-00-00", "2024-01-31_12.00.00", "2024-01-31T13-00-00+01:00"),
        *(dt.datetime(2024, 1, 31, 12), np.datetime64("2024-01-31T12:00")),
        pd.Timestamp("2024-01-31 13:00", tz="Europe/Paris"),
    ],
)
def test_spellings_of_one_moment(value):
    assert to_seconds([value]).tolist() == [NOON]
    np.testing.assert_array_equal(to_seconds([None, value, "NA"]), [np.nan, NOON, np.nan])


def test_mixed_columns():
    days = [dt.date(2024, 1, 31), "01 31, 2024", "1/31/2024 12:00 AM", 20240131]
    assert to_seconds(days).tolist() == [MIDNIGHT] * 4
    assert to_seconds([NOON, NOON * 1000 - 1000]).tolist() == [NOON, NOON - 1]
    np.testing.assert_array_equal(to_seconds([NOON, 0, -1]), [NOON, np.nan, np.nan])
    assert to_seconds([0, 1, 2]).tolist() == [0, 1, 2]
    assert to_seconds([]).tolist() == []


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["2024-01-31", "soon"], "'soon' is unreadable"),
        (["01/02/2024"], "'01/02/2024' may have the day first"),
        (["24/01/13", "23/12/25"], "day first"),
        (["13/01/2024", "01/13/2024"], "day first"),
        (["2024-13-01"], "unreadable"),
        (["2024-01-31 25:00"], "unreadable"),
        (["2024-01-31 15-04"], "unreadable"),
        (["2024-01-31 00-04"], "unreadable"),
        (["21-Jan-31", "21-Mar-14"], "day first"),
        (["01022021", "03042021"], "day first"),
        (["Jan 31"], "unreadable"),
        (["12:00"], "unreadable"),
        (["2024-01-31", "7"], "'7' is unreadable"),
        (["2024-01-31 12:00 XYZ", "2024-01-31 12:00 UTC"], "XYZ' is unreadable"),
        ([5, NOON * 1000], "another unit"),
        ([1, np.inf], "'inf' is unreadable"),
    ],
)
def test_doubtful_times_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        to_seconds(values)


_FORMATS = [
    *("%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%y %H:%M:%S"),
    *("%m/%d/%y %H:%M:%S", "%d/%m/%y %H:%M:%S", "%y-%m-%d %H:%M:%S", "%Y%m%d%H%M%S"),
    "%a %b %d %Y %H:%M:%S GMT+0000",
]


@given(st.lists(st.integers(7 * 10**8, 2 * 10**9), min_size=1), st.sampled_from(_FORMATS))
def test_dates_are_read_rightly_or_refused(seconds, spelling):
    texts = [dt.datetime.fromtimestamp(each, UTC).strftime(spelling) for each in seconds]
    try:
        found = to_seconds(texts).tolist()
    except ValueError as error:
        found = seconds if "day first" in str(error) else error
    assert found == seconds


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%y", "%y/%m/%d", "%m/%d/%y", "%d-%b-%y", "%y-%b-%d", "%m%d%y", "%m%d%Y", "%d%m%Y"],
)
def test_a_long_column_shows_where_its_two_digit_years_are(spelling):
    seconds = [MIDNIGHT + 86400 * day for day in range(400)]
    texts = [dt.datetime.fromtimestamp(each, UTC).strftime(spelling) for each in seconds]
    assert to_seconds(texts).tolist() == seconds


def load(tmp_path, *times, **options):
    path = tmp_path / "ratings.csv"
    rows = "".join(f"u,{n},{n % 2 + 1},{time}\n" for n, time in enumerate(times))
    path.write_text("user,item,rating,date\n" + rows)
    return load_ratings(path, **options)


def test_times_reach_raw_ratings_and_the_trainset(tmp_path):
    data = load(tmp_path, "2024-01-31 12:00", "", "2024-01-31")
    expected = [NOON, np.nan, MIDNIGHT]
    np.testing.assert_array_equal(columns_of(data).times, expected)
    assert [row[3] for row in data.raw_ratings] == [NOON, None, MIDNIGHT]
    data.raw_ratings.reverse()
    np.testing.assert_array_equal(columns_of(data).times, expected[::-1])
    copy = pickle.loads(pickle.dumps(columns_of(data)))
    np.testing.assert_array_equal(copy.times, expected[::-1])


@pytest.mark.parametrize(
    ("spelling", "bad"),
    [("{}/01/2024", "30/11/-0001"), ("2024-01-{}", "soon"), ("202401{}", "20241345")],
)
def test_a_bad_date_costs_only_its_own_time(tmp_path, spelling, bad):
    with pytest.warns(UserWarning, match=f"1 rating.* without a time.*line 3: the time '{bad}"):
        data = load(tmp_path, spelling.format(31), bad, spelling.format(30))
    assert [row[3] for row in data.raw_ratings] == [MIDNIGHT, None, MIDNIGHT - 86400]


def test_a_bad_date_does_not_turn_days_into_years(tmp_path):
    days = [f"{day:02}/01/24" for day in range(1, 32)]
    with pytest.warns(UserWarning, match="'31/02/24' is unreadable"):
        assert columns_of(load(tmp_path, "31/02/24", *days)).times[-1] == MIDNIGHT


def test_dates_without_marks_as_numbers():
    assert to_seconds([1312024, 1302024]).tolist() == [MIDNIGHT, MIDNIGHT - 86400]
    assert to_seconds([1312024, 1400000, 1500000]).tolist() == [1312024, 1400000, 1500000]


def test_a_constant_column_counts_as_none(tmp_path):
    table = columns_of(load(tmp_path, 0, 0, ""))
    assert (table.times, table.time_problem) == (None, "")


def test_a_doubtful_column_stops_only_what_needs_it(tmp_path):
    with pytest.warns(UserWarning, match="without times.*line 3: the time '01/02/2024'") as caught:
        data = load(tmp_path, "01/01/2024", "01/02/2024")
    assert len(caught) == 1
    assert data.build_full_trainset().n_ratings == len(data.raw_ratings) == 2
    assert columns_of(data).times is None
    assert "day_first" in columns_of(data).time_problem
    settled = columns_of(load(tmp_path, "01/01/2024", "01/02/2024", day_first=True))
    assert np.diff(settled.times) == 31 * 86400


@pytest.mark.filterwarnings("ignore:Dropped", "ignore:The ratings are loaded without")
def test_repeats_need_only_their_own_times():
    def ratings(*times):
        frame = pd.DataFrame({"user": 1, "item": [1, 1, 2], "rating": [5, 1, 3], "date": times})
        return columns_of(load_ratings(frame)).ratings.tolist()

    assert ratings("02/03/2024", "01/02/2024", "soon") == [5, 3]
    assert ratings("2024-01-01 12:00 GMT-0100", "2024-01-01 12:30 GMT+0100", "") == [5, 3]
    assert ratings(NOON, NOON * 1000 - 1000, 0) == [5, 3]
    with pytest.raises(ValueError, match=r"row 1.*'soon' is unreadable.*two ratings"):
        ratings("2024-01-01", "soon", "")


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 2, st.none() | st.integers(1, 3)), min_size=1))
@pytest.mark.filterwarnings("ignore:Dropped")
def test_each_pair_keeps_its_latest_row(rows):
    latest = {(u, i): n for n, (u, i, _) in sorted(enumerate(rows), key=lambda r: r[1][2] or 0)}
    frame = pd.DataFrame(rows, columns=["user", "item", "time"]).assign(rating=range(len(rows)))
    data = load_ratings(frame, rating_scale=(0, len(rows)))
    assert [row[2] for row in data.raw_ratings] == sorted(latest.values())


@pytest.mark.parametrize("kind", [pl.Datetime("ns"), pl.Date, pl.String, pl.Categorical])
def test_time_columns_of_frames(kind):
    days = pl.Series([dt.date(2024, 1, 31), None, dt.date(2024, 2, 1)])
    days = days.cast(pl.String).cast(kind) if kind == pl.Categorical else days.cast(kind)
    frame = pl.DataFrame({"user": [1, 2, 3], "item": 1, "rating": 4, "date": days})
    times = columns_of(load_ratings(frame)).times
    np.testing.assert_array_equal(times, [MIDNIGHT, np.nan, MIDNIGHT + 86400])


@pytest.mark.parametrize("save", [None, "to_parquet", "to_feather"])
def test_periods_begin_at_their_first_moment(tmp_path, save):
    days = pd.PeriodIndex(["2024-01-31", None, "2024-02-01"], freq="D")
    source = pd.DataFrame({"user": [1, 2, 3], "item": 1, "rating": 4, "date": days})
    if save:
        getattr(source, save)(source := tmp_path / "ratings")
    times = [row[3] for row in load_ratings(source).raw_ratings]
    assert times == [MIDNIGHT, None, MIDNIGHT + 86400]


def test_surprises_datasets_parse_times_only_on_request(tmp_path, monkeypatch):
    path = tmp_path / "ratings"
    path.write_text(f"a b 1 {NOON:.0f}\nc d 2 {MIDNIGHT:.0f}\n")
    data = Dataset.load_from_file(str(path), Reader(None, "user item rating timestamp"))
    assert columns_of(data).times.tolist() == [NOON, MIDNIGHT]
    data.raw_ratings[0] = ("a", "b", 1, "soon")
    assert columns_of(data).time_problem == "The time 'soon' is unreadable."
    monkeypatch.delattr(columns, "parse_values")
    assert len(list(KFold(2).split(data))) == 2


def test_a_new_process_loads_times_and_leaves_the_rest_alone(tmp_path):
    load(tmp_path, "2024-01-31", "2024-02-01")
    months = pd.period_range("2024-01", periods=2, freq="M")
    pd.DataFrame({"user": [1, 2], "item": 1, "rating": 4, "date": months}).to_parquet(
        tmp_path / "p"
    )
    script = (
        "import csv, sys; limit = csv.field_size_limit();"
        "import surprise_isp; assert 'pyarrow' not in sys.modules;"
        "surprise_isp.load_ratings('ratings.csv'); assert 'pandas' not in sys.modules;"
        "assert csv.field_size_limit() == limit;"
        f"assert surprise_isp.load_ratings('p').raw_ratings[1][3] == {MIDNIGHT + 86400}"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
