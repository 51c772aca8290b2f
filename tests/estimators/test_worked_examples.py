"""Small examples give the answers that are known by hand."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import tallybayes as tb


def test_bernoulli_spam():
    words = ["win", "money", "now", "hello", "friend", "exclusive", "offer", "meeting", "tomorrow"]
    messages = ["win money now", "exclusive offer", "hello friend", "meeting tomorrow", "win hello"]
    X = np.array([[word in message.split() for word in words] for message in messages])
    model = tb.BernoulliNB(alpha=1, binarize=0.0).fit(X[:4], [1, 1, 0, 0])
    assert_allclose(model.class_log_prior_, [-0.69314718] * 2)
    assert_allclose(np.exp(model.feature_log_prob_), np.where([X[2] | X[3], X[0] | X[1]], 0.5, 0.25))
    assert_allclose(model.predict_joint_log_proba(X[4:]), [[-6.00275855, -6.40822366]])


def test_complement_wine():
    train, test, y_train, y_test = train_test_split(*load_wine(return_X_y=True), test_size=0.15, random_state=42)
    model = tb.ComplementNB().fit(train, y_train)
    assert_allclose([model.score(train, y_train), model.score(test, y_test)], [0.655629, 0.666667], atol=1e-6)
    assert tb.AutoNB().fit(train, y_train).score(test, y_test) > 0.9
    assert tb.GaussianNB().fit(train, y_train).score(test, y_test) == 1


def test_complement_fruit():
    model = tb.ComplementNB(alpha=0, class_prior=[2 / 3, 1 / 3])
    model.fit([[2, 1, 1, 0, 0], [1, 1, 0, 9, 5], [2, 1, 0, 0, 1]], ["Apples", "Bananas", "Apples"])
    assert_allclose(np.exp(model.predict_joint_log_proba([[1, 1, 0, 0, 1]])), [[546.133, 21.333]], atol=1e-3)
    assert model.predict([[1, 1, 0, 0, 1]]) == "Apples"


def test_categorical_admissions():
    admitted = "133 123 132 122 112 111 111 101 100 101 100 032 031 031 030 030 022 021 012"
    refused = "100 100 030 021 020 020 020 012 011 011 010 000 000 000"
    X = [[int(digit) for digit in row] for row in f"{admitted} {refused}".split()]
    model = tb.CategoricalNB().fit(X, [1] * 19 + [0] * 14)
    assert_allclose(model.predict_proba([[1, 1, 0]]), [[0.46479833, 0.53520167]])
