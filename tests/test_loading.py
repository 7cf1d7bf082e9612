import csv
import gzip
import io
import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import surprise
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from surprise.builtin_datasets import BUILTIN_DATASETS
from surprise.model_selection import LeaveOneOut, cross_validate

from surprise_isp import load_ratings
from surprise_isp.loading import side_files
from surprise_isp.loading.formats import blocks

from .loading_helpers import read_content, triples

ROWS = [("Zoë", "0739432540", 4.5), ("NA", "café", 1.0), ("Zoë", "café", 0.0), ("7", "null", 3.0)]
BODY = "Zoë,0739432540,4.5\nNA,café,1\nZoë,café,0\n7,null,3\n"
CLEAN = "user,item,rating\n" + BODY


def each_line(pattern, text=CLEAN):
    return "".join(pattern.format(*line.split(",")) + "\n" for line in text.splitlines())


SAVED_AS = {
    "clean": CLEAN,
    "no header": BODY,
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": BODY.replace(",", "|"),
    "double colons": BODY.replace(",", "::"),
    "spaces": BODY.replace(",", " "),
    "aligned": each_line("  {:6} {:12}\t{:>6} "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "quotes": each_line('"{}","{}","{}"'),
    "padding": each_line(" {} , {} , {} "),
    "padded quotes": each_line('"{}", "{}", {}', BODY),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "My movie ratings\nExported 2024-01-05, by me\n\n" + CLEAN,
    "padded title": "Ratings,,\n,,\n" + CLEAN,
    "title without header": "My ratings\n" + BODY,
    "comment": "# 4 ratings, 3 users\n" + BODY,
    "commented header": "# " + CLEAN.replace(",", " "),
    "title above spaces": "Movie ratings by user\n" + CLEAN.replace(",", " "),
    "joined files": BODY.replace("NA", "\ufeffNA"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "other names and order": "STARS,Movie ID,userId\n" + each_line("{2},{1},{0}", BODY),
    "one unusual name": "user,wine,rating\n" + BODY,
    "extra columns": "note,user,x,item,rating,\n" + each_line('"a,\nb",{},1,{},{},', BODY),
    "missing extras": "user,item,rating,note\n" + BODY.replace("4.5", "4.5,good"),
    "index column": ",user,item,rating\n" + each_line("0,{},{},{}", BODY),
    "empty first column": each_line(",{},{},{}", BODY),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas without header": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


@pytest.mark.filterwarnings("ignore:Skipped . title", "ignore:Read ")
@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it(read, content):
    data = read(content)
    assert triples(data) == ROWS
    assert (data.reader.rating_scale, data.n_empty, data.n_repeats) == ((0, 4.5), 0, 0)


_IDS = st.text("ab0 ,;|\t\"':=éÜ中", min_size=1, max_size=6).map(str.strip)
_IDS = _IDS.filter(lambda text: text and not text.startswith('="'))


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.tuples(_IDS, _IDS), st.integers(-40, 40).map(lambda n: n / 4), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.permutations(range(3)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
@pytest.mark.filterwarnings("ignore:.* only in spacing")
def test_whatever_a_csv_writer_saves(read, ratings, sep, quoting, ending, order, encoding):
    rows = [(*pair, rating) for pair, rating in ratings.items()]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=sep, quoting=quoting, lineterminator=ending)
    writer.writerows([row[place] for place in order] for row in [("User", "Item", "Rating"), *rows])
    assert triples(read(text.getvalue().encode(encoding), rating_scale=(-10, 10))) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("user,item,rating\n", "no ratings"),
        ("a,b\n1,2\n", "found no rows with the columns user, item, rating"),
        (b"PK\x03\x04...", "may be damaged"),
        (gzip.compress(CLEAN.encode())[:-9], "ended before"),
        ("Title\n\n" + CLEAN + "\n8,x,five\n", "line 9: the rating 'five'"),
        ("1,2,oops\n" + BODY, "line 1: the rating 'oops'"),
        (CLEAN + "8,x,1e999\n", "line 6"),
        (CLEAN + CLEAN, "line 6: the rating 'rating'"),
        (CLEAN + "8,x,3,5\n", "line 6: expected 3 values, got 4: '8,x,3,5'"),
        (CLEAN + "Total\n", "line 6: expected 3 values, got 1"),
        ("1,2\n" + BODY + "1,2,3,4\n", "line 6"),
        (
            'user,item,rating,note\n1,2,3,"so\n4,5,3,ok\n6,7,1,"no"\n',
            "line 2: a quote is left open",
        ),
        ('user,item,rating,note\n1,2,3,"so\n4,5,3,ok\n', "line 2: a quote is left open"),
        ("user;item;rating\n1;2;1,250\n", "line 2: the rating '1,250' may be in thousands"),
        ("a,b,c\n" + BODY, "(?s)0: 'a' +1: 'b' +2: 'c'\nZoë .*user="),
        ("user,item,rating,score\n1,2,3,4\n", "'rating' and 'score' could each be the rating"),
        ("0,7,1,3\n1,7,2,4\n2,8,1,5\n", "may number the rows"),
        ("user,shop_id,title,rating\n1,2,Great,4\n", "'title' and 'shop_id' could each be"),
        ("movie,year,rating\n1,1999,4\n", "usual name for the user"),
        ("1,2,3\n2,3,4\n" + CLEAN, "line 3: the rating 'rating'"),
        (CLEAN + "8,x 3\n", "line 6: expected 3 values"),
        ("1 2 3\n" + BODY, "line 1: expected 3 values"),
        ('user,item,rating\n1,"Al,4\n2,b,3\n3,12",5\n', "line 2: a quote is left open"),
        ("1,2,881250949,3\n", "ratings look like times"),
        ("user,item,rating,date\n1,2,3,soon\n1,2,4,later\n", "line 2: the time 'soon'"),
        ("user,item,rating,date\n1,2,3,01/02/2024\n1,2,4,02/01/2024\n", "day_first"),
    ],
)
def test_errors_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_late_accent_in_a_large_windows_file(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10_000)
    filler = "".join(f"{n},{'x' * 200},3\n" for n in range(100))
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert triples(read((filler + BODY).encode("cp1252")))[-4:] == ROWS


@pytest.mark.parametrize("name", ["€5", "½", "Ü", "é charset=windows-1252", "Les\xa0Mis"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.filterwarnings("ignore:Read as")
def test_the_shortest_text_is_decoded_rightly(read, name, encoding):
    assert triples(read(f"{name},1,3\n".encode(encoding))) == [(name, "1", 3)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["Tea", "Café"])
def test_utf_16_without_a_byte_order_mark_must_be_named(read, name, encoding):
    content = f"user,item,rating\r\nann,{name},3\r\n".encode(encoding)
    with pytest.raises(ValueError, match=r"UTF-16.*encoding="):
        read(content)
    assert triples(read(content, encoding=encoding)) == [("ann", name, 3)]


@pytest.mark.parametrize(
    "shifted", ["b,u1,Warm bread, cold soup,2,1700000001", "b,u1,Good,cold,2,1700000001,0"]
)
def test_a_comma_in_unquoted_text(read, shifted):
    content = (
        f"item,user,review,rating,date,photos\na,u1,Fine,4,1700000000,0\n{shifted}\n"
        "a,u2,Good,5,1700000002,1\n"
    )
    with pytest.raises(
        ValueError, match=r"line 3: .*comma in unquoted text.*skip_bad_rows"
    ) as error:
        read(content)
    assert "unrated" not in str(error.value)
    with pytest.warns(UserWarning, match="Skipped 1 row.* unreadable"):
        data = read(content, skip_bad_rows=True)
    assert data.raw_ratings == [("u1", "a", 4, 1700000000), ("u2", "a", 5, 1700000002)]
    assert (data.n_empty, data.build_full_trainset().n_items) == (1, 1)


def test_options_settle_what_is_ambiguous(read):
    assert triples(read("a,b,c\n" + BODY, user="A", item=1, rating="c")) == ROWS
    assert triples(read(each_line("{2},{1},{0}", BODY), user=2, rating=0)) == ROWS
    assert triples(read(BODY.replace(",", "~~"), sep="~~")) == ROWS
    assert triples(read("Юля,1,3".encode("cp1251"), encoding="cp1251")) == [("Юля", "1", 3)]
    assert triples(read("1;2;1,250\n", decimal=",")) == [("1", "2", 1.25)]
    assert read(CLEAN, rating_scale=(0, 5)).reader.rating_scale == (0, 5)
    with pytest.raises(ValueError, match=r"from 0 to 4\.5, outside"):
        read(CLEAN, rating_scale=(1, 5))
    with pytest.raises(ValueError, match="no single column 'stars'"):
        read(CLEAN, rating="stars")


@pytest.mark.parametrize(
    ("later", "earlier", "options"),
    [
        ("1000000000", "999999999", {}),
        ("2024-02-01", "2024-01-02", {}),
        ("2024-01-01T10:00:00Z", "2024-01-01T11:00:00+02:00", {}),
        ("01/02/2024", "13/01/2024", {}),
        ("2/1/2024 1:00 PM", "1/13/2024 2:00 PM", {}),
        ("01.02.2024", "02.01.2024", {"day_first": True}),
        ("20240201", "20240102", {}),
        ("2024-01-01", "", {}),
        ("1 Feb 2024", "9 Jan 2024", {}),
    ],
)
@pytest.mark.parametrize("header", ["user,item,rating,timestamp\n", ""])
def test_a_repeated_pair_keeps_its_latest_rating(read, header, later, earlier, options):
    if not header and "Feb" in later:
        options = {"timestamp": 3}
    content = f"{header}u,a,5,{later}\nv,a,2,{later}\nu,a,1,{earlier}\n"
    with pytest.warns(UserWarning, match="1 repeated.*by timestamp"):
        assert triples(read(content, **options)) == [("u", "a", 5), ("v", "a", 2)]


@pytest.mark.filterwarnings("ignore:Dropped 1 repeated")
@pytest.mark.parametrize(
    "content",
    [
        "user,item,rating,date,time\nu,a,5,2024-03-01,18:00\nu,a,1,2024-03-01,09:00\n",
        "user,item,rating,created_at,updated_at\nu,a,5,2023-01-01,2024-06-01\nu,a,1,2023-03-01,\n",
    ],
)
def test_two_time_columns(read, content):
    assert triples(read(content)) == [("u", "a", 5)]


def test_rows_that_resemble_something_else_are_kept(read):
    assert triples(read("#ann,a,4\nbob,b,3\n"))[0] == ("#ann", "a", 4)
    escaped = 'user,item,rating\nCORP\\ann,"say \\"hi\\"",4\n'
    assert triples(read(escaped)) == [("CORP\\ann", 'say "hi"', 4)]
    assert read("alice,book\nbob,game\n", side_files.read_pairs)[0][0] == ["alice", "bob"]
    assert read("1,2003,Planet\n2,2004,Isle\n", side_files.read_titles) == {
        "1": "Planet",
        "2": "Isle",
    }


def test_repeats_and_empty_ratings_are_counted(read):
    with pytest.warns(UserWarning, match="2 repeated|2 row.* empty rating") as caught:
        data = read("user,item,rating\nu,a,1\nu,a,2\nw,b,\nv,a,4\nu,a,3\nv,a, \n")
    assert triples(data) == [("v", "a", 4), ("u", "a", 3)]
    assert (data.n_empty, data.n_repeats, len(caught)) == (2, 2, 2)
    assert data.build_full_trainset().n_users == 2


COLUMNS = {"Rating": [4.5, None, 2, 3], "userId": [7, 7, 8, 7], "item": ["01", "b", "01", "01"]}
TIMES = {"timestamp": np.array(["2024-03", "2024-01", "2024-01", "2024-02"], "datetime64[ms]")}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS | TIMES | {"anything": [object()] * 4}),
        pd.DataFrame(COLUMNS | TIMES).astype({"item": "category", "userId": float}),
        pl.DataFrame(COLUMNS | TIMES, strict=False),
        pl.DataFrame(COLUMNS | TIMES, strict=False).cast(
            {"item": pl.Categorical, "timestamp": str}
        ),
        pa.concat_tables([pa.table(COLUMNS | TIMES).slice(n, 2) for n in (0, 2)]),
        "parquet",
    ],
)
@pytest.mark.filterwarnings("ignore:Skipped 1 row", "ignore:Dropped 1 repeated")
def test_frames_keep_their_id_types(frame, tmp_path):
    if isinstance(frame, str):
        frame = tmp_path / "ratings"
        pd.DataFrame(COLUMNS | TIMES).to_parquet(frame)
    rows = triples(load_ratings(frame))
    assert rows == [(7, "01", 4.5), (8, "01", 2)]
    assert type(rows[0][0]) is int


def test_frames_without_names_or_with_faults():
    assert triples(load_ratings(pd.DataFrame(ROWS))) == ROWS
    with pytest.raises(ValueError, match=r"row 1 \(counting from 0\): the rating 'x'"):
        load_ratings(pd.DataFrame([("u", "i", 1), ("v", "i", "x")]))
    with pytest.raises(TypeError, match="got int"):
        load_ratings(3)


def test_works_with_surprises_algorithms_and_splitters(read, data):
    loaded = read("".join(f"{u},{i},{r}\n" for u, i, r, _ in data.raw_ratings))
    results = [
        cross_validate(surprise.SVD(2, 2, random_state=0), each, cv=LeaveOneOut(2, 0))["test_rmse"]
        for each in (loaded, data)
    ]
    assert results[0].tolist() == results[1].tolist()


def test_side_files(read):
    history = partial(side_files.read_history, scale=(1, 5))
    assert read("Movie;Stars\n007;4,5\n", history) == {"007": 4.5}
    assert read("user,item,rating\nme,1,2\n", history) == {"1": 2}
    with pytest.raises(ValueError, match="3 users"):
        read(CLEAN, history)
    with pytest.raises(ValueError, match="more columns than expected"):
        read("1,2,3\n", history)
    for content in ('id,title,year\n1,"Sting, The",1973\n', "1::Sting, The::Crime|Comedy\n"):
        assert read(content, side_files.read_titles) == {"1": "Sting, The"}
    (users, _), (items, codes) = read("item,user\nb,a\n\nb,c\n", side_files.read_pairs)
    assert (users, items, codes.tolist()) == (["a", "c"], ["b"], [0, 0])


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        (BUILTIN_DATASETS["ml-100k"].path, (100_000, 943, 1682)),
        (BUILTIN_DATASETS["ml-1m"].path, (1_000_209, 6040, 3706)),
        ("ml-latest-small/ratings.csv", (100_836, 610, 9724)),
        ("filmtrust/ratings.txt", (35_494, 1508, 2071)),
        ("movietweetings/ratings.dat", (100_000, 16_554, 10_506)),
        ("epinions/ratings.tsv.gz", (912_441, 22_164, 296_277)),
        ("jester/ratings.tsv.gz", (1_810_455, 24_983, 100)),
        ("book-crossing/BX-Book-Ratings.csv", (39_268, 4287, 29_248)),
    ],
    ids=lambda value: Path(value).parent.name if isinstance(value, str) else "",
)
def test_public_files_need_no_options(path, shape):
    path = Path(os.environ.get("RATINGS_FOLDER", "."), path)
    if not path.is_file():
        pytest.skip("this public file is not in RATINGS_FOLDER, and tests never download")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {}
        if "book-crossing" in str(path):
            with pytest.raises(ValueError, match="unrated=0"):
                load_ratings(path)
            options = {"rating_scale": (0, 10)}
        trainset = load_ratings(path, **options).build_full_trainset()
    assert (trainset.n_ratings, trainset.n_users, trainset.n_items) == shape
