import subprocess
import sys

import numpy as np
import pytest
from scipy import special

from pathsure.stats.distributions import beta_quantile, normal_tail, student_quantile
from pathsure.stats.spectrum import _student_tails


def test_beta_quantiles_are_those_of_scipy():
    rng = np.random.default_rng(0)
    shapes = 10 ** np.concatenate([rng.uniform(-3, 9, (500, 2)), rng.uniform(-1, 2, (500, 2))])
    levels = rng.choice([1e-7, 0.005, 0.025, 0.25, 0.75, 0.975, 1 - 1e-7], len(shapes))
    ours = [beta_quantile(a, b, level) for (a, b), level in zip(shapes.tolist(), levels.tolist(), strict=True)]
    assert ours == pytest.approx(special.betaincinv(*shapes.T, levels), rel=1e-6, abs=1e-100)


@pytest.mark.parametrize("freedom", [1, 2, 2.5, 24, 256, 2e7])
def test_student_and_normal_are_those_of_scipy(freedom):
    levels, points = [0.75, 0.975, 1 - 1e-7], np.array([0.1, 1, 2, 4])
    assert [student_quantile(freedom, level) for level in levels] == pytest.approx(special.stdtrit(freedom, levels))
    assert _student_tails(freedom, np.log(points)) == pytest.approx(special.stdtr(freedom, -points), rel=0.02)
    assert [normal_tail(point) for point in points] == pytest.approx(special.ndtr(-points))


def test_a_small_log_loads_no_scipy(examples):
    code = "import sys, pathsure as p; log = sys.argv[1]; p.loss(log), p.delay(log); sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, examples / "probes/ping.log"], check=True)
