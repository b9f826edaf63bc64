"""The central learners' defaults beside their best `bonus` and PSRL's best prior, on unseen families."""

import argparse

import jaxrl_fa as fa
from jaxrl_fa import stats

FAMILIES = {
    fa.learners.LSCVIUCB(): ("block_lock", "recommender", "fishery", "ring_diffusion", "clinic", "taxi"),
    fa.learners.UCLKC(): ("queue", "maintenance", "status_updates", "reservoir", "snakes_and_ladders", "cache"),
    fa.learners.UCMNLK(): ("loyalty_ladder", "hill_climb", "assortment", "spin_glass", "tiebreak", "patrol"),
}
BONUSES, PRIORS, STEPS = [0, 0.125, 0.25, 0.5, 1, 2], [0.001, 0.01, 0.1, 1, 10, 100, 1000], 100_000


def means(result, parameter):
    return result.gap_regret.isel(instance=0, step=-1).mean("seed").swap_dims(learner=parameter)


def row(name, learner, options):
    mdp, quiet = getattr(fa.instances, name)(), {"record": 16, "progress": False}
    result = fa.run(mdp, fa.sweep(learner, bonus=BONUSES), STEPS, options.seeds, **quiet)
    ours, stuck = means(result, "bonus"), stats.stuck(result).values[BONUSES.index(1)].sum()
    priors, told = fa.sweep(fa.learners.PSRL(), prior_weight=PRIORS), mdp.model_class != "linear"
    psrl = fa.run(mdp, priors, STEPS, options.psrl_seeds, known_successors=told, width=16, **quiet)
    psrl, default = means(psrl, "prior_weight"), ours.sel(bonus=1)
    cells = f"`{name}`", f"`{type(learner).__name__}`", f"{ours.sel(bonus=0):,.0f}", f"{default:,.1f}", f"{stuck}"
    cells += f"{ours.min():,.1f} ({ours.idxmin():g})", f"{psrl.min():,.0f} ({psrl.idxmin():g})"
    return *cells, f"{default / (3 * ours.min() + 50):.2f}", f"{psrl.min() / default:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="by default, all")
    parser.add_argument("--seeds", type=int, default=256)
    parser.add_argument("--psrl-seeds", type=int, default=16)
    options = parser.parse_args()
    print("| Family | Learner | Greedy | Default | Stuck | Best (`bonus`) | PSRL (prior) ", end="")
    print("| Default / (3 best + 50) | PSRL / default |\n|---|---|" + "--:|" * 7)
    for learner, names in FAMILIES.items():
        for name in names:
            if name in (options.families or names):
                print(f"| {' | '.join(row(name, learner, options))} |", flush=True)


if __name__ == "__main__":
    main()
