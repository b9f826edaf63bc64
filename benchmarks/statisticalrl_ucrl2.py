"""Print statisticalrl's CPU seconds a step for UCRL2 on RiverSwim-6. Run it in an environment that has that package."""

import sys
import time

from statisticalrl_environments.MDPs_discrete.envs.RiverSwim import RiverSwim
from statisticalrl_learners.MDPs_discrete.UCRL2 import UCRL2

steps = int(sys.argv[1])
river, learner = RiverSwim(6, rightProbaright=0.35, rightProbaLeft=0.05, rewardL=0.005), UCRL2(6, 2, delta=0.05)
state, _ = river.reset()
learner.reset(state)
started = time.process_time()
for _ in range(steps):
    action = learner.play(state)
    following, reward, *_ = river.step(action)
    learner.update(state, action, reward, following)
    state = following
print((time.process_time() - started) / steps)
