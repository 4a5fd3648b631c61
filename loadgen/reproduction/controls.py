"""The central baselines of section 4.2, and the bounds on any method's coverage."""

from loadgen.methods.odonovan import predict_odonovan
from loadgen.methods.pearson import predict_pearson
from loadgen.reproduction.experiment import Fold, Row

PEARSON, ODONOVAN = "Pearson control", "O'Donovan control"
RATED, ANSWERABLE = "item has a rater", "item has a rater, user has a rating"


def controls(fold: Fold) -> list[Row]:
    training, users, items = fold.training, fold.users, fold.items
    rated = training.rater_counts[items] > 0
    answerable = rated & (training.profile_sizes[users] > 0)
    scores = {
        PEARSON: fold.score(predict_pearson(training, users, items)),
        ODONOVAN: fold.score(predict_odonovan(training, users, items, fold.odonovan)),
        RATED: fold.coverages(float(rated.mean())),
        ANSWERABLE: fold.coverages(float(answerable.mean())),
    }
    return [{"control": name, **row} for name, row in scores.items()]
