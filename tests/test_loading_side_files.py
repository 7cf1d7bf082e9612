"""Histories, titles and pairs, read against a model."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from surprise_isp import ISP, load_ratings
from surprise_isp.cli import main
from surprise_isp.cli.saved_model import SavedModel

from .loading_helpers import CSV, RATINGS


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Writes `side.csv`, and opens a model whose items have that `spelling`."""
    monkeypatch.chdir(tmp_path)

    def make(content, spelling="{}", titles=None, **options):
        rows = [(f"u{u}", spelling.format(i), rating) for u, i, rating in RATINGS]
        ISP().fit(load_ratings(rows).build_full_trainset()).save("model")
        Path("side.csv").write_text(content)
        return SavedModel(Path("model"), titles, **options)

    return make


FILMS = (
    "Const,Your Rating,Date Rated,Title,Site Rating,Runtime\n"
    "tt21,5,2024-01-01,Up,7.1,25\ntt22,2,,Heat,8,26\ntt99,3,2024-01-02,Jaws,8,27\n"
)
BOOKS = (
    "Book Id,Title,ISBN,My Rating,Average Rating,Pages\n"
    '21,Emma,"=""025X""",4,3.9,22\n22,Dune,"=""""",5,4.1,23\n23,Kim,"=""026X""",0,3.7,24\n'
)


def test_a_film_sites_export(saved):
    expected = {"tt21": (5, 1704067200), "tt22": (2, None), "tt99": (3, 1704153600)}
    assert saved(FILMS, "tt{}").history("side.csv") == expected
    assert saved(FILMS, "tt{}", timestamp_column=False).history("side.csv")["tt21"] == 5
    # The running times are ids of this model, by chance.
    with pytest.raises(ValueError, match="none of the model's items"):
        saved(FILMS).history("side.csv")


@pytest.mark.filterwarnings("ignore:Skipped 1 row.* empty id")
@pytest.mark.parametrize(("item", "expected"), [("{}", {"21": 4, "22": 5}), ("0{}X", {"025X": 4})])
def test_a_book_sites_export(saved, item, expected):
    with pytest.warns(UserWarning, match=r"1 row.* not rated \(0\)"):
        assert saved(BOOKS, item).history("side.csv") == expected


def test_history_columns_by_option(saved):
    content = "a_id,b_id,liking\n21,22,4\n"
    with pytest.raises(ValueError, match=r"(?s)'a_id' and 'b_id' each hold.*--item-column"):
        saved(content).history("side.csv")
    assert saved(content, item_column="b_id", rating_column=2).history("side.csv") == {"22": 4}
    with pytest.warns(UserWarning, match="the model's scale is 1 to 5"):
        saved("21,9\n").history("side.csv")


@pytest.mark.parametrize(
    "content",
    [
        "21,2001,Up\n22,NULL,Me, Too\n23,1999,1917\n24,1999,Heat\n",
        'rank,tmdbId,title\n1,21,Up\n2,22,"Me, Too"\n',
        'Up,21\n"Me, Too",22\n',
    ],
)
def test_titles(saved, content):
    titles = saved(content, titles=Path("side.csv")).titles
    assert (titles["21"], titles["22"]) == ("Up", "Me, Too")


@pytest.mark.parametrize(
    "content",
    [
        "Response_ID,Viewers_ID,Joke_identifier\na,u101,21\nb,nobody,22\n",
        "who,what\nu101,21\nnobody,22\n",
        "21,u101\n22,nobody\n",
        "u101,21\nnobody,22\n",
    ],
)
def test_pairs(saved, content):
    assert saved(content).pairs("side.csv") == [["u101", "nobody"], ["21", "22"]]


def test_options_on_the_command_line(saved):
    def run(command):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    saved("a,b,c\n" + "".join(f"x,{n},Film{n}\n" for n in range(21, 30)))
    assert (
        "Film2"
        in run("similar model 21 --titles side.csv --title-id-column b --title-column 2").stdout
    )
    Path("mine.csv").write_text("x;y\n4;21\n-1;22\n")
    run("recommend model --history mine.csv --item-column y --rating-column 0 --unrated -1")
    Path("wide.csv").write_text("n,a,b\n7,1,?\n7,99,2\n")
    options = "--layout wide --user-column none --skip-column n --unrated 99 --unrated ?"
    assert "2 ratings, 2 users, 2 items" in run(f"fit wide.csv -o m {options}").stdout
    Path("bare.csv").write_text(CSV.partition("\n")[2])
    assert "'101', '102'" in run("fit bare.csv -o m").stderr


@pytest.mark.parametrize("command", main.commands.values(), ids=main.commands)
def test_reading_options_shadow_none_of_a_commands_own(command):
    names = [parameter.name for parameter in command.params]
    assert len(set(names)) == len(names)
