"""A learner that compiles quickly, and whose every action depends on all its past. As a script, a run to interrupt."""

import signal
import sys

import jax.numpy as jnp

import jaxrl_fa as fa
from jaxrl_fa.experiments import scheduling

RIVER = fa.instances.riverswim(3)
CURVES = ["regret", "gap_regret", "plans", "status"]


class Tally(fa.learners.Learner):
    bonus: float = fa.learners.number(0.5)

    def start(self, view, now):
        return jnp.zeros(())

    def act(self, view, memory, now):
        return (now.uniform() + memory) % 1 < self.bonus

    def observe(self, view, memory, now, outcome):
        return memory + now.active * 0.37 * outcome.next_state


def long_run(**options):
    return fa.run(RIVER, Tally(), 400_000, 12, record=4, width=4, progress=False, **options)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs start deaf to it
    scheduling.CHECKPOINT_SECONDS = 0.0
    long_run(out=sys.argv[1])
