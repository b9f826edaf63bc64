"""What the commands do."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxrl_fa as fa
from jaxrl_fa.arguments import printable
from jaxrl_fa.cli.calls import build

_INSTANCES = {name: getattr(fa.instances, name) for name in fa.instances.__all__}
_LEARNERS = {kind.__name__: kind for kind in fa.learners.BUILT_IN}
_CLASSIFIED_UP_TO = 2000
_CENTRAL = {"linear": "LSCVIUCB", "mixture": "UCLKC", "mnl": "UCMNLK"}


def run(
    models: list[str], read: str, learners: list[str], figure: Path | None, loglog: bool, options: dict[str, Any]
) -> None:
    _check_figure(figure)
    mdps = {text: _model(text, read) for text in models}
    learners = learners or [*(_CENTRAL.get(mdp.model_class, "UCRL2") for mdp in mdps.values()), "UCRL2"]
    result = fa.run(mdps, {text: build("learner", text, _LEARNERS) for text in learners}, **options)
    _print(fa.summary(result))
    if figure:
        _save(fa.plot.regret(result, loglog=loglog), figure)


def solve(
    model: str, read: str, gamma: float | None, horizon: int | None, figure: Path | None, options: dict[str, Any]
) -> None:
    _check_figure(figure)
    setting: Any = fa.AverageReward() if gamma is None else fa.Discounted(gamma)
    if horizon is not None:
        if gamma is not None:
            raise ValueError("--gamma and --horizon each choose a setting; pass one of them.")
        setting = fa.FiniteHorizon(horizon)
    mdp = _model(model, read)
    solution = fa.solve(mdp, setting, **options)
    kind = f", {fa.analyze(mdp).kind}" if mdp.states <= _CLASSIFIED_UP_TO else ""
    print(f"{mdp}{kind}, under {setting}; error at most {solution.error:.1e}\n")
    actions = _names(mdp.action_names, mdp.actions)[np.atleast_2d(solution.policy)[0]]
    table = pd.DataFrame({"state": _names(mdp.state_names, mdp.states), "action": actions})
    numbers = {"value": solution.value} if solution.gain is None else {"gain": solution.gain, "bias": solution.value}
    print(table.assign(**numbers).to_string(index=False, float_format="{:.9g}".format))
    if figure:
        _save(fa.plot.solution(mdp, solution), figure)


def demo(figure: Path | None, options: dict[str, Any]) -> None:
    from jaxrl_fa.plot.style import panels

    _check_figure(figure)
    tables = []
    for panel, (model_class, name) in zip(panels(len(_CENTRAL)), _CENTRAL.items(), strict=True):
        family = f"decoy_{model_class}"
        result = fa.run({family: _INSTANCES[family]()}, [_LEARNERS[name](), fa.learners.UCRL2()], **options)
        tables.append(fa.summary(result))
        drawn = fa.plot.regret(result, ax=panel)
    _print(pd.concat(tables))
    if figure:
        _save(drawn, figure)


def list_all() -> None:
    print("Learners")
    for name, kind in _LEARNERS.items():
        print(f"  {name}({', '.join(inspect.signature(kind).parameters)})\n      {_first_paragraph(kind)}")
    print("\nInstances")
    for name, maker in _INSTANCES.items():
        arguments = ", ".join(f"{p.name}={p.default!r}" for p in inspect.signature(maker).parameters.values())
        print(f"  {name}({arguments})\n      {_first_paragraph(maker)}")


def _model(text: str, read: str) -> fa.MDP:
    is_file = Path(text).suffix[1:].isalpha() or Path(text).name != text
    if is_file:
        return build("options", f"load_mdp({read})", {"load_mdp": fa.load_mdp}, text)
    return build("instance", text, _INSTANCES)


def _names(names: tuple[str, ...] | None, count: int) -> np.ndarray:
    return np.array(list(map(printable, names or range(count))), object)


def _first_paragraph(documented: Any) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


def _check_figure(path: Path | None) -> None:
    """Before the runs, so that none is lost to a mistyped path."""
    if path is None:
        return
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--figure {path} must end in .png, .pdf or .svg.")
    if not path.parent.is_dir():
        raise ValueError(f"--figure {path}: the folder {path.parent} does not exist; create it first.")


def _save(figure: Any, path: Path) -> None:
    figure.savefig(path, dpi=200)
    print(f"\nSaved the figure as {path}")


def _print(table: pd.DataFrame) -> None:
    for measure in ("gap_regret", "regret"):
        table[measure] = [f"{m:.5g} ± {h:.2g}" for m, h in zip(table[measure], table.pop(f"{measure}_ci"), strict=True)]
    print(table.to_string(float_format="{:.1f}".format))
    print("\nMeans over seeds, with 95% confidence intervals. Practical constants have no guarantee.")
