"""The kinds of table, and the names that people give their columns."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_ENDINGS: tuple[tuple[str, ...], ...] = (("id",), ("",), ("key", "no", "number", "code"), ("name",))
"""In the order of their claims. Beside `movieId`, a column `movie` is the title."""
_ORDERS = re.compile(r"invoice|(order|invoice|purchase)(id|no|number|date|time|e?dat)")


@dataclass(frozen=True)
class Kind:
    noun: str
    required: tuple[str, ...]

    roles: Mapping[str, str]
    """The names of each role, required roles first, in the order of a file with no header.

    Names after a "/" count only if no column has a name from before it.
    """

    file_names: str
    """A pattern for the archive member or the sheet that holds this kind."""

    plain: tuple[str, ...] = ()
    """Roles that no column of ids has, and whose own name has no better claim than the others.

    So `event_id` is not the type of an event, and `type` beside `event_type` is an ambiguity.
    """

    def candidates(self, role: str, header: list[str]) -> list[int]:
        """The columns that have the best claim to a role. More than one is an ambiguity."""
        names = [_plain(cell) for cell in header]
        tiers, endings = [role, *self.roles[role].split("/")], _ENDINGS
        if role in self.plain:
            tiers, endings = [f"{role} {tiers[1]}", *tiers[2:]], (("", "name"),)
        for tier in tiers:
            for suffixes in endings:
                known = {word + suffix for word in tier.split() for suffix in suffixes}
                if found := [at for at, name in enumerate(names) if name in known]:
                    return found
        return []

    def is_named_by(self, row: list[str]) -> bool:
        """Whether a row names every required role, and so is a header.

        One known word is not enough, since an item may well have the category "Book".
        """
        named = {role for role in self.roles if self.candidates(role, row)}
        return named >= set(self.required) and len(named) >= min(2, len(row))


def is_orders_table(header: Iterable[str]) -> bool:
    return any(_ORDERS.fullmatch(_plain(name)) for name in header)


def _plain(name: str) -> str:
    """`User_ID`, `user id` and `user_id:token` are all `userid`; `Rating (1-5)` is `rating`."""
    name = re.sub(r"\(.*\)|\[.*\]|:\w+$", "", name[:100].casefold())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name)))


_USERS = (
    "uid customer cust reviewer member person visitor account client rater reader viewer listener "
    "player student profile benutzer nutzer kunde utilisateur usuario"
)
_ITEMS = (
    "iid movie film product book song track game article isbn asin sku business anime recipe joke "
    "restaurant place hotel course video app artikel produkt produit producto pelicula"
)

RATINGS = Kind(
    "ratings",
    ("user", "item", "rating"),
    {
        "user": f"{_USERS} / author who email u",
        "item": f"{_ITEMS} / title movietitle booktitle album artist show what i",
        "rating": "ratings score stars star overall rate grade bookrating userrating starrating "
        "myrating yourrating reviewscore ratingvalue bewertung sterne puntuacion "
        "/ value vote points preference note nota r",
        "time": "timestamp ts datetime unixreviewtime ratedat daterated ratingdate updatedat "
        "/ date createdat created reviewtime reviewdate when datum fecha",
    },
    r"rating|review|^u\.data",
)
EVENTS = Kind(
    "events",
    ("user", "item"),
    {
        "user": f"{_USERS} buyer shopper / session email who u",
        "item": f"{_ITEMS} stock / title album artist show page url what i",
        "type": "eventtype action actiontype behavior behaviour behaviortype "
        "feedbacktype interactiontype / event interaction activity",
        "time": "timestamp ts datetime eventtime eventtimestamp eventdate orderdate ordertime "
        "orderedat invoicedate purchasedate purchasedat / date createdat created when datum fecha",
        "value": "eventvalue count counts quantity qty plays playcount weight / views clicks units",
    },
    "event|interaction|order|click|view|purchase",
    plain=("type", "time", "value"),
)
LINKS = Kind(
    "links",
    ("user", "friend"),
    {
        "user": "truster trustor source src from follower fromuser sourceuser fromnode userid1 who "
        f"/ {_USERS}",
        "friend": "trustee target dst dest to followee followed follows following trusted trusts "
        "touser targetuser tonode trusteduser neighbour neighbor contact userid2 whom",
        "weight": "trust trustvalue value sign rating score",
        "learned": "",
    },
    "trust|link|friend|social",
)
ITEMS = Kind(
    "items",
    ("item",),
    {
        "item": f"{_ITEMS} / id",
        "title": "name movietitle booktitle productname itemname titel titre titulo "
        "/ label description",
        "categories": "category genres genre / tags tag class type",
    },
    "item|movie|product|book|catalog",
)
