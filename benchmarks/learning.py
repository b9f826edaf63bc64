"""Print each central learner's mean gap regret on its decoy family, beside greedy play and UCRL2."""

import jaxrl_fa as fa

FAMILIES = {"decoy_linear": fa.learners.LSCVIUCB, "decoy_mixture": fa.learners.UCLKC, "decoy_mnl": fa.learners.UCMNLK}

print("| Instance | Learner | T = 1e5 | T = 4e5 | Ratio |\n|---|---|--:|--:|--:|")
for family, kind in FAMILIES.items():
    mdp, learners = getattr(fa.instances, family)(), [kind(), kind(bonus=0), fa.learners.UCRL2()]
    shorter, longer = (fa.summary(fa.run(mdp, learners, steps, 256)).gap_regret for steps in (100_000, 400_000))
    for (_, name), first, second in zip(shorter.index, shorter, longer, strict=True):
        print(f"| `{family}` | `{name}` | {first:,.1f} | {second:,.1f} | {second / first:.2f} |")
