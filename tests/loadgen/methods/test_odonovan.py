from pytest import approx

from loadgen.methods.odonovan import ODonovan, odonovan_trust
from loadgen.methods.sparse import with_values
from tests.support.methods import FOUR_CRITICS, item_code, predicted, training

# Deviations on x, y, z, t:  a -1 0 1    b -1.5 -0.5 0.5 1.5    c -1 1 0 0    d the opposite of b.
# d correlates negatively with everyone, so it predicts as b does. With ε = 1, the correct
# predictions between two users are: a-b 3 of 3, a-d 3 of 3, b-d 4 of 4, a-c 1 of 3, b-c and d-c
# 2 of 4. On item t only b and d are right about each other.
DATA = training(FOUR_CRITICS)
ONE_STAR = 0.25


def test_trust_is_the_share_of_correct_predictions():
    trust = odonovan_trust(DATA, ONE_STAR)
    assert trust.profile[:5] == approx([7 / 9, 9 / 11, 5 / 11, 9 / 11, 0])
    of_t = with_values(DATA.by_item, trust.item)[[item_code(DATA, "t")]]
    assert of_t.data == approx([1 / 2, 0, 1 / 2])


def test_profile_level_weighs_by_the_harmonic_mean_with_similarity():
    b, c = 9 / 10, 10 / 21  # of 1 and 9/11; of 1/2 and 5/11
    model = ODonovan(DATA, level="profile", tolerance=ONE_STAR)
    assert predicted(model, DATA, "at") == approx(2 + 1.5 * b / (b + c))


def test_item_level_silences_who_was_never_right_about_the_item():
    assert predicted(ODonovan(DATA, level="item", tolerance=ONE_STAR), DATA, "at") == approx(3.5)


def test_both_levels_filter_by_profile():
    def answer(threshold):
        return predicted(ODonovan(DATA, tolerance=ONE_STAR, threshold=threshold), DATA, "at")

    assert answer(0.8) == approx(3.5)
    assert answer(0.82) is None


def test_a_rating_that_was_never_tried_has_its_profiles_trust():
    data = training(FOUR_CRITICS | {"c": FOUR_CRITICS["c"] | {"w": 2}})
    trusts = with_values(data.by_item, odonovan_trust(data, ONE_STAR).item)
    assert trusts[[item_code(data, "w")]].data == approx([5 / 11])
