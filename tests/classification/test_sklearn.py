"""`TextClassifier` in scikit-learn's own tools. A fit costs seconds, so there are few."""

import pickle

import numpy as np
import pandas
import pytest
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks
from support import TINY

from ner_app.sklearn import TextClassifier

pytestmark = pytest.mark.filterwarnings("ignore::ner_app.NerAppWarning")
QUICK = {**TINY, "epochs": 15, "learning_rate": 0.03, "dropout": 0.0, "word_pairs": False}
NUMBERS = np.arange(60) % 3
X = [f"{['bad', 'fine', 'good'][kind]} film {row}" for row, kind in enumerate(NUMBERS)]


def test_it_predicts_in_the_type_and_order_of_its_classes_and_survives_pickling():
    y = np.array([10, -1, 2])[NUMBERS]  # as strings, these sort otherwise
    estimator = TextClassifier(**QUICK, class_weights={10: 1.2})
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), estimator).fit(X, y)
    assert estimator.classes_.tolist() == [-1, 2, 10]
    assert estimator.model_.settings.units == 8
    again = pickle.loads(pickle.dumps(pipeline))
    np.testing.assert_array_equal(again.predict(X), y, strict=True)
    probabilities = estimator.predict_proba(pandas.DataFrame({"review": [*X, ""]}))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(estimator.classes_[probabilities[:-1].argmax(axis=1)], y)
    assert estimator.predict([""])[0] in y
    assert estimator.predict([]).shape == (0,)
    with pytest.raises(NotFittedError):
        clone(estimator).predict(X)


@pytest.mark.slow
def test_an_indicator_matrix_trains_a_multi_label_model():
    y = np.column_stack([NUMBERS > 0, NUMBERS > 5, NUMBERS == 2]).astype(int)
    estimator = TextClassifier(**QUICK).fit(pandas.Series(X), csr_matrix(y))
    np.testing.assert_array_equal(estimator.predict(X), y, strict=True)
    np.testing.assert_array_equal(estimator.predict_proba(X) > 0.5, y)


@pytest.mark.parametrize(
    ("texts", "y", "message"),
    [
        ("one text", [0], "list or one column"),
        (csr_matrix(np.eye(2)), [0, 1], "no vectoriser"),
        (["a", None], [0, 1], "row 1: None is not a text"),
        (["a", "b"], [0], "inconsistent"),
        (["a", "b"], [0.5, 0.7], "continuous"),
        (["a", "b"], None, "requires y"),
        (["a", "b"], [1, 1], "only one class"),
    ],
)
def test_bad_input_is_a_value_error(texts, y, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(texts, y)


@pytest.mark.parametrize(
    "check",
    """estimator_cloneable estimator_repr estimator_tags_renamed valid_tag_types mixin_order
    no_attributes_set_in_init parameters_default_constructible get_params_invariance set_params
    do_not_raise_errors_in_init_or_set_params estimators_unfitted""".split(),
)
def test_scikit_learn_s_checks_that_need_no_fit(check):
    if not hasattr(estimator_checks, f"check_{check}"):
        pytest.skip("this scikit-learn has no such check")
    getattr(estimator_checks, f"check_{check}")("TextClassifier", TextClassifier())


@pytest.mark.slow
def test_cross_validation_and_grid_search():
    y = np.array(["Yes", "yes", "YES"], object)[NUMBERS]
    scores = cross_val_score(TextClassifier(**QUICK), X, y, cv=2, scoring="neg_log_loss")
    assert scores.min() > -0.7
    search = GridSearchCV(TextClassifier(**QUICK), {"learning_rate": [1e-9, 0.03]}, cv=2).fit(X, y)
    assert search.best_params_ == {"learning_rate": 0.03}
    assert search.score(X, y) == 1


class OnNumbers(TextClassifier):
    """scikit-learn's checks give rows of numbers, which this spells out as texts."""

    def fit(self, X, y):
        return super().fit(self.spelt(X), y)

    def predict(self, X):
        return super().predict(self.spelt(X))

    def predict_proba(self, X):
        return super().predict_proba(self.spelt(X))

    @staticmethod
    def spelt(rows):
        rounded = np.rint(2 * np.asarray(rows, float))
        return [" ".join(f"c{n}v{int(v) % 50}" for n, v in enumerate(row)) for row in rounded]


@pytest.mark.slow
@pytest.mark.parametrize(
    "check",
    """estimators_fit_returns_self estimators_overwrite_params dont_overwrite_parameters
    estimators_pickle pipeline_consistency fit_idempotent fit_check_is_fitted dict_unchanged
    classifiers_classes classifiers_one_label classifiers_regression_target supervised_y_2d
    supervised_y_no_nan requires_y_none methods_subset_invariance methods_sample_order_invariance
    classifiers_multilabel_output_format_predict""".split(),
)
def test_scikit_learn_s_checks_that_fit(check):
    getattr(estimator_checks, f"check_{check}")("TextClassifier", OnNumbers(**QUICK))
