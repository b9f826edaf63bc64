"""The CPU time of a 16-point sweep, over that of one point with 16 times the seeds."""

import time

import numpy as np

import jaxrl_fa as fa

STEPS, SEEDS, ROUNDS, BONUSES = 20_000, 32, 2, np.geomspace(0.5, 2, 16)
MDP, LEARNER = fa.instances.decoy_mixture(), fa.learners.UCLKC()


def seconds(learner, steps, seeds):
    start = time.process_time()
    fa.run(MDP, learner, steps, seeds, record=4, progress=False)
    return time.process_time() - start


calls = (fa.sweep(LEARNER, bonus=BONUSES), SEEDS), (LEARNER, len(BONUSES) * SEEDS)
# The first round only compiles.
rounds = [[seconds(learner, steps, seeds) for learner, seeds in calls] for steps in [100] + [STEPS] * ROUNDS]
sweep, point = np.min(rounds[1:], axis=0)
print(f"The sweep takes {sweep:.2f} s, and one point {point:.2f} s: {sweep / point:.2f} times as long.")
