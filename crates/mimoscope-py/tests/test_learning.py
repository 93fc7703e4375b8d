import pickle

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import mimoscope

EQUIVALENTS = {
    "smartcore:knn": KNeighborsClassifier(),
    "smartcore:svm": SVC(),
    "smartcore:logistic": LogisticRegression(max_iter=1000),
    "smartcore:naive-bayes": GaussianNB(),
    "smartcore:forest": RandomForestClassifier(random_state=0),
}


def build_paper_table(seed, frame_count):
    """The relay paper's 28 features at -5 dB, with a row for each of four antennas."""
    link = {"conventions": "paper"}
    iq, labels = mimoscope.simulate(
        {"seed": seed, "frames": frame_count, "snr_db": -5, "link": link}
    )
    rows = mimoscope.extract_features(iq, "paper", scale_dependent=True, phase_dependent=True)
    return rows, np.repeat(labels["modulation"], 4)


@pytest.fixture(scope="module")
def paper_tables():
    return build_paper_table(1, 150), build_paper_table(2, 500)


@pytest.mark.parametrize("backend", mimoscope.list_backends())
def test_classifier_passes_the_estimator_checks(backend):
    # linfa breaks ties between splits in hash order, so a second fit may differ.
    refitting_checks = ["check_fit_idempotent", "check_classifier_data_not_an_array"]
    refitting_checks += ["check_supervised_y_2d", "check_pipeline_consistency"]
    exceptions = dict.fromkeys(refitting_checks if backend == "linfa" else [], "hash order")
    check_estimator(mimoscope.Classifier(backend), expected_failed_checks=exceptions)


@pytest.mark.parametrize("backend", EQUIVALENTS)
def test_backend_is_within_two_points_of_scikit_learn(backend, paper_tables):
    training, test = paper_tables
    ours = mimoscope.Classifier(backend, pca=10).fit(*training)
    theirs = make_pipeline(StandardScaler(), PCA(10), EQUIVALENTS[backend]).fit(*training)
    assert ours.score(*test) == pytest.approx(theirs.score(*test), abs=0.02)
    restored = pickle.loads(pickle.dumps(ours))
    assert np.array_equal(restored.predict_proba(test[0][:999]), ours.predict_proba(test[0][:999]))


def test_grid_search_sets_hyperparameters(paper_tables):
    search = GridSearchCV(mimoscope.Classifier("smartcore:forest", trees=5), {"max_depth": [1, 8]})
    assert search.fit(*paper_tables[0]).best_params_ == {"max_depth": 8}
    with pytest.raises(ValueError, match='no parameter "k"; it has trees'):
        mimoscope.Classifier("committee", k=3).fit(*paper_tables[0])
    with pytest.raises(ValueError, match="unknown backend"):
        mimoscope.Classifier("forest").fit(*paper_tables[0])


def test_saved_model_reads_samples(dataset, tmp_path):
    iq, labels = dataset
    table, names = mimoscope.extract_features(iq), mimoscope.list_feature_names()
    classifier = mimoscope.Classifier("committee").fit(table, labels["modulation"], names)
    classifier.save(path := tmp_path / "model.json")
    assert np.array_equal(mimoscope.Classifier.load(path).predict(table), classifier.predict(table))
    answers = mimoscope.identify(iq[-3:], sps=1, model=path)
    assert [answer.modulation for answer in answers] == ["BPSK", "QPSK", "16QAM"]

    (notes := tmp_path / "notes.json").write_text("{}")
    with pytest.raises(ValueError, match="not replaced"):
        classifier.save(notes)


def test_features_equal_the_commands_table(dataset, tmp_path, run_command):
    iq, labels = dataset[0][:, 0], dataset[1]
    np.save(tmp_path / "iq.npy", iq)
    (tmp_path / "labels.csv").write_text("\n".join(["modulation", *labels["modulation"]]))
    run_command("features", tmp_path, "--features=paper", "--out", tmp_path / "table.npy")
    expected = np.load(tmp_path / "table.npy")[:, 1:-1]
    assert np.array_equal(mimoscope.extract_features(iq, "paper"), expected)
    radioml = np.stack([iq.real, iq.imag], axis=1)
    assert np.array_equal(mimoscope.extract_features(radioml, "paper"), expected)
    with pytest.raises(ValueError, match="`sps` must be given"):
        mimoscope.extract_features(np.repeat(iq, 4, axis=1))
