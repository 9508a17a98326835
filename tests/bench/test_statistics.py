import numpy as np
import pytest
from scipy import stats

from foresight_isaac.bench.statistics import (
    mcnemar,
    mean_interval,
    paired_interval,
    wilson_interval,
)


@pytest.mark.parametrize("successes", [0, 7, 20])
def test_the_interval_of_a_rate_matches_scipy(successes):
    expected = stats.binomtest(successes, 20).proportion_ci(method="wilson")
    assert wilson_interval(successes, 20) == pytest.approx(expected, abs=1e-6)


def test_the_interval_of_a_mean_matches_scipy(rng):
    values = rng.normal(3, 2, 9)
    assert mean_interval(list(values)) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert mean_interval([1.0]) is None


@pytest.mark.parametrize(("first", "second"), [(0, 6), (9, 2), (3, 4), (5, 5)])
def test_mcnemar_is_the_exact_sign_test(first, second):
    assert mcnemar(first, second) == pytest.approx(stats.binomtest(first, first + second).pvalue)


@pytest.mark.parametrize(
    "shares", [(0.7, 0.2, 0.05, 0.05), (0.25, 0.25, 0.25, 0.25), (0.45, 0.1, 0.05, 0.4)]
)
def test_the_paired_interval_covers_the_truth_as_often_as_it_claims(rng, shares):
    tables = rng.multinomial(60, shares, 4000).tolist()
    low, high = np.array([paired_interval(*table) for table in tables]).T
    truth = shares[1] - shares[2]
    assert 0.935 < ((low <= truth) & (truth <= high)).mean() < 0.975
