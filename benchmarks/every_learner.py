"""Time every built-in learner, and the manual's example, on a small and a large model; print a Markdown table.

Each figure is from one chunk of runs through `fa.run`, of 256 or 32, in CPU time, compilation apart.
"""

import argparse
import re
import time
from pathlib import Path

import jaxrl_fa as fa

SETTINGS = {fa.AverageReward: None, fa.Discounted: fa.Discounted(0.95), fa.FiniteHorizon: fa.FiniteHorizon(20)}
SIZES = {"S = 20, d = 8": (20, 8, 256), "S = 100, d = 32": (100, 32, 32)}


def manual_example():
    page = (Path(__file__).parents[1] / "docs/own-learner.md").read_text(encoding="utf-8")
    scope = {}
    exec(re.search(r"```python\n(.*?)\nif __name__", page, re.DOTALL)[1], scope)
    return scope["RewardBonus"]


def model(kind, states, dim):
    if kind.__name__ in ("FOPO", "LOOP"):
        return fa.instances.tiny_decoy(states)
    family = kind.model_class if kind.model_class in ("linear", "mixture") else "mnl"
    return getattr(fa.instances, f"random_{family}")(states, 4, dim=dim)


def measure(kind, mdp, steps, width):
    """Compile seconds, and million steps a CPU second."""
    setting = SETTINGS[kind.settings[0]]
    options = {"setting": setting, "record": 1, "width": width, "progress": False}
    # OLSVI.FH compiles for its horizon, whose default follows T.
    learner = kind(horizon=20) if kind is fa.learners.OLSVIFH else kind()
    first = fa.run(mdp, learner, 80, 1, **options)
    started, seeds = time.process_time(), first.width.item()
    result = fa.run(mdp, learner, steps, seeds, **options)
    assert result.compile_seconds.item() == 0
    return first.compile_seconds.item(), 1e-6 * steps * seeds / (time.process_time() - started)


def main():
    kinds = {kind.__name__: kind for kind in (*fa.learners.BUILT_IN, manual_example())}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=list(kinds))
    parser.add_argument("--steps", type=int, default=10_000)
    options = parser.parse_args()
    print(f"| Learner | {' | '.join(SIZES)} | Longest compile, s |\n|---|--:|--:|--:|")
    for name in options.learners:
        kind = kinds[name]
        timings = [
            measure(kind, model(kind, states, dim), options.steps, width) for states, dim, width in SIZES.values()
        ]
        compiles, rates = zip(*timings, strict=True)
        print(f"| `{name}` | {' | '.join(f'{rate:.3g}' for rate in rates)} | {max(compiles):.1f} |", flush=True)


if __name__ == "__main__":
    main()
