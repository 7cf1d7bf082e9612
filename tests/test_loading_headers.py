"""Which column is taken for what, under the headers of public rating sets."""

import io

import pytest

from surprise_isp import load_ratings
from surprise_isp.data.dataset import columns_of

from .loading_helpers import RATINGS, lines, triples

pytestmark = pytest.mark.filterwarnings("ignore:Read the column")

# What follows "=" says what a column holds. Capitals are the user, item, rating and time to find.
_CELLS = {
    **{"U": "{0}", "I": "{1}", "R": "{2}", "T": "17{n:02}000000", "D": "2020-01-{1} 10:{n:02}"},
    **{"M": '"April {1}, 19{n:02}"', "": "some text", "n": "{n}", "d": "2001-03-{1}", "x": "3"},
    **{"i": "9{1}", "u": "Name{0}"},
}
HEADERS = [
    "RatingID=n UserID=U WineID=I Vintage=x Rating=R Date=D",
    "User_Id=U Place_Id=I Place_Ratings=R",
    "id_user=U id_place=I place_ratings=R",
    "userID=U placeID=I rating=R food_rating=x service_rating=x",
    "userID=U movieID=I rating=R date_day=x date_month=x date_year=x",
    "UserID=U ProfileID=I Rating=R",
    "Cust_Id=U Rating=R Movie_Id=I Date=D",
    "userID=U titleID=I rating=R review_date=M",
    "user_id=U parent_asin=I rating=R timestamp=T",
    "rating=R title asin=I parent_asin=i user_id=U timestamp=T helpful_vote=x",
    "Id=n ProductId=I UserId=U ProfileName=u Score=R Time=T Summary",
    "product/productId=I review/userId=U review/profileName=u review/score=R review/time=T",
    "customer_id=U review_id=n product_id=I product_title star_rating=R review_date=D",
    "review_id=n user_id=U business_id=I stars=R useful=x date=D",
    "user_id=U book_id=I review_id=n rating=R date_added=D date_updated=d read_at=d",
    "ReviewId=n RecipeId=I AuthorId=U AuthorName=u Rating=R DateSubmitted=d DateModified=D",
    "user=U rating=R comment ID=I name",
    "BGGId=I Rating=R Username=U",
    "username=U anime_id=I my_start_date=d my_score=R my_status=x my_last_updated=D",
    "profile=U anime_uid=I text score=R",
    "_id=n movie_id=I rating_val=R user_id=U",
    "movie_id=I rating_id=n rating_url rating_score=R rating_timestamp_utc=D critic user_id=U",
    "user_id=U name=u time=T rating=R text gmap_id=I",
    "reviews reviewers=U date_reviews=M rating=R course_id=I",
    "author_id=U rating=R is_recommended=x submission_time=D review_title product_id=I",
    "review_time=T review_overall=R review_aroma=x review_profilename=U beer_beerid=I",
    "item_id=I user_id=U rating=R created_utc=D size=x",
    "userId=U movieId=I rating=R release_date=d vote_average=x",
    "user=U item=I rating=R fecha=D",
    "user=U item=I rating=R when=M app_version=x",
]


def file_with(header):
    names, kinds = zip(*(column.partition("=")[::2] for column in header.split()), strict=True)
    return io.StringIO(",".join(names) + "\n" + lines(",".join(map(_CELLS.get, kinds))))


@pytest.mark.parametrize("header", HEADERS)
def test_plain_headers_need_no_options(header):
    data = load_ratings(file_with(header))
    roles = {"U": "user", "I": "item", "R": "rating", **dict.fromkeys("TDM", "timestamp")}
    columns = (column.partition("=") for column in header.split())
    assert data.origin.titles == {roles[k]: repr(name) for name, _, k in columns if k in roles}
    assert triples(data) == [(str(user), str(item), rating) for user, item, rating in RATINGS]
    assert (columns_of(data).times is not None) == ("timestamp" in data.origin.titles)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("user=U item=I rating=R start=d end=D", "'start' and 'end' could each.*timestamp=False"),
        ("user=U brewery_id=i beer_id=I rating=R", "'brewery_id' and 'beer_id' could each"),
        ("user=U item=I food_rating=x service_rating=R", "could each be the rating"),
        ("user=U item=I avg_rating=x rating_count=x", "usual name for the rating"),
        ("uid=n profile=U anime_uid=I score=R", "'uid' and 'profile' could each be the user"),
        ("Id=I Title User_id=U review/score=R", "'Title' and 'Id' could each be the item"),
        ("left_id=U right_id=I rating=R", "usual name for the user or item"),
        ("movie_id=I tmdb_id=i year=x rating=R", "usual name for the user"),
    ],
)
def test_unclear_headers_are_asked_about(header, message):
    with pytest.raises(ValueError, match=f"(?s){message}"):
        load_ratings(file_with(header))


def test_a_date_column_of_any_name_decides_between_repeats():
    content = "user,item,rating,fecha\nu,a,5,2024-09-30\nu,a,1,2023-02-14\nv,a,3,2024-01-20\n"
    with pytest.warns(UserWarning, match="by timestamp|Read the column 'fecha'"):
        assert triples(load_ratings(io.StringIO(content))) == [("u", "a", 5), ("v", "a", 3)]


@pytest.mark.parametrize("header", ["", "user,item,rating,posted_time\n"])
@pytest.mark.parametrize("unknown", [0, -1])
def test_a_placeholder_does_not_hide_a_column_of_unix_times(header, unknown):
    text = f"{header}a,x,3,1700000000\na,y,4,{unknown}\nb,x,5,1710000000\n"
    times = [row[3] for row in load_ratings(io.StringIO(text)).raw_ratings]
    assert times == [1_700_000_000, None, 1_710_000_000]


def test_the_dates_of_items_are_no_times():
    header = "user=U item=I rating=R estreno=d"
    with pytest.warns(UserWarning, match="'estreno' is the same for all users of an item"):
        assert columns_of(load_ratings(file_with(header))).times is None
    assert columns_of(load_ratings(file_with(header), timestamp="estreno")).times is not None
