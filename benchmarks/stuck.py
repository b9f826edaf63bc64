"""How often `stats.stuck` errs, on runs that go on to ten times the length and on synthetic curves."""

import numpy as np
import xarray as xr

import jaxrl_fa as fa
from jaxrl_fa import instances, stats
from jaxrl_fa.learners import LSCVIUCB, PSRL, UCLKC, UCMNLK, UCRL2

LENGTHS, BONUSES, FLOOR = (5_000, 20_000), [0, *2.0 ** np.arange(-5, 2)], 0.02
CASES = [
    (instances.decoy_linear(), LSCVIUCB(), UCRL2()),
    (instances.decoy_mixture(), UCLKC(), UCRL2()),
    (instances.decoy_mnl(), UCMNLK(), UCRL2()),
    (instances.riverswim(), LSCVIUCB(), UCRL2(), PSRL()),
    (instances.two_state_mixture(gap=0.05), UCLKC(), UCRL2()),
    (instances.two_state_mnl(gap=0.05), UCMNLK()),
]
random = np.random.default_rng(0)


def sixteenths(length):
    return length * np.arange(1, 17) // 16


def verdicts(result):
    """[rule, run]: by default, with `record=4`, and with `steady=0`."""
    flags = stats.stuck(result), stats.stuck(result.isel(step=slice(3, None, 4))), stats.stuck(result, steady=0)
    return np.reshape(flags, (3, -1))


def continued():
    """Each run's verdicts at T, whether it goes on paying, whether it recovers, and its rate in typical gaps."""
    record = np.unique([[*sixteenths(length), 2 * length, 5 * length, 10 * length] for length in LENGTHS])
    for mdp, *learners in CASES:
        for learner in learners:
            result = fa.run(mdp, fa.sweep(learner, bonus=BONUSES), record[-1], 32, record=record, progress=False)
            for length in LENGTHS:
                marks = length * np.array([1, 2, 4, 10, 20]) // 2
                curves = (result.gap_regret / result.typical_gap).sel(step=marks).values.reshape(-1, len(marks))
                late, *later = (np.diff(curves) / np.diff(marks)).T
                fates = (late >= FLOOR) & [np.min(later, axis=0) >= 0.7 * late, later[-1] < late / 2]
                yield verdicts(result.sel(step=sixteenths(length))), *fates, late


def synthetic(runs=10_000):
    time = np.linspace(0, 1, 17)

    def losses(mean_curve):
        return random.poisson(np.diff(mean_curve), (runs, 16)).cumsum(axis=1)

    for count in (1000, 100):
        yield f"Linear, in {count:,} random losses", losses(count * time)
    yield "Linear from a random step before T/2", losses(1000 * np.maximum(time - random.random((runs, 1)) / 2, 0))
    yield "√t, in 1,000 random losses", losses(1000 * np.sqrt(time))
    # Two lumps in each doubling of t, each lasting t/10 and costing √t.
    starts = 2 ** -(np.arange(20)[:, None, None] / 2 + random.random((20, runs, 1)) / 2)
    yield "√t, in lumps", (100 * np.sqrt(starts) * np.clip(10 * (time[1:] / starts - 1), 0, 1)).sum(axis=0)


def as_result(curves):
    axes = ("learner", "instance", "seed", "step")
    variables = {"gap_regret": (axes, 1.0 * curves[None, None]), "status": "ok", "typical_gap": 0.0}
    return xr.Dataset(variables, dict(zip(axes, ([0], [0], range(len(curves)), sixteenths(16)), strict=True)))


def show(name, flags):
    print(f"| {name} | {flags.shape[1]:,} | {' | '.join(f'{share:.1%}' for share in flags.mean(axis=1))} |")


if __name__ == "__main__":
    flags, pays, recovers, rate = (np.concatenate(part, axis=-1) for part in zip(*continued(), strict=True))
    print("| Runs | Number | Called stuck | With `record=4` | With `steady=0` |\n|---|--:|--:|--:|--:|")
    show("Go on paying", flags[:, pays])
    show("Go on paying, at 0.3 typical gaps a step or more", flags[:, pays & (rate >= 0.3)])
    show("Recover", flags[:, recovers])
    show("In between", flags[:, (rate >= FLOOR) & ~pays & ~recovers])
    for name, curves in synthetic():
        show(name, verdicts(as_result(curves)))
