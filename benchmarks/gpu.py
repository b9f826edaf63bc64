"""Time the central learners on an accelerator through `fa.run`, and print a Markdown table. Compilation is apart."""

import argparse

import jax

import jaxrl_fa as fa


class Direct(fa.learners.UCMNLK):
    """With no updates held back, to show what they gain."""

    def hold(self, view, memory, steps):
        return memory


def fused(kind):
    """With `Costs.fused`, to show what it gains."""
    return type(f"Fused{kind.__name__}", (kind,), {"costs": lambda *given: kind.costs(*given)._replace(fused=True)})()


CASES = {
    "linear-8": (lambda: fa.instances.random_linear(20, 4, 8), fa.learners.LSCVIUCB(), 4096, 10**5),
    "mixture-8": (lambda: fa.instances.random_mixture(20, 4, 4, 8), fa.learners.UCLKC(), 4096, 10**5),
    "mnl-8": (lambda: fa.instances.random_mnl(20, 4, 4, 8), fa.learners.UCMNLK(), 4096, 10**5),
    "mixture-8-fused": (lambda: fa.instances.random_mixture(20, 4, 4, 8), fused(fa.learners.UCLKC), 4096, 10**5),
    "mnl-8-fused": (lambda: fa.instances.random_mnl(20, 4, 4, 8), fused(fa.learners.UCMNLK), 4096, 10**5),
    "linear-wide": (lambda: fa.instances.random_linear(20, 4, 8), fa.learners.LSCVIUCB(), 131_072, 10**5),
    "mnl-128": (lambda: fa.instances.random_mnl(1000, 4, 4, 128), fa.learners.UCMNLK(), 1024, 10**5),
    "mnl-128-direct": (lambda: fa.instances.random_mnl(1000, 4, 4, 128), Direct(), 1024, 10**5),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    print(f"{jax.devices()[0].device_kind}, jax {jax.__version__}\n")
    print("| Learner | Model | Seeds | T | Compile, s | Compute, s | Million steps a second | Mean gap regret |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in parser.parse_args().cases:
        build, learner, seeds, steps = CASES[name]
        mdp = build()
        result = fa.run(mdp, learner, steps, seeds, progress=False)
        seconds, row = result.compute_seconds.item(), fa.summary(result).iloc[0]
        times = f"{result.compile_seconds.item():.1f} | {seconds:.2f} | {seeds * steps / seconds / 1e6:,.1f}"
        regret = f"{row.gap_regret:.2f} ± {row.gap_regret_ci:.2f}"
        print(f"| {type(learner).__name__} | {mdp} | {seeds:,} | {steps:,} | {times} | {regret} |", flush=True)


if __name__ == "__main__":
    main()
