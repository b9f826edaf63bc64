"""`jaxrl-fa solve`, `demo` and `list`."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxrl_fa as fa
from jaxrl_fa.arguments import printable
from jaxrl_fa.cli.calls import Entry
from jaxrl_fa.cli.learners import LEARNERS
from jaxrl_fa.cli.models import INSTANCES, read_models
from jaxrl_fa.cli.outputs import check_outputs, save
from jaxrl_fa.cli.runs import CENTRAL, setting
from jaxrl_fa.learners import catalogue

_CLASSIFIED_UP_TO = 2000


def solve(model: str, read: str, gamma: float | None, horizon: int | None, figure: Path | None, **options: Any) -> None:
    check_outputs(figure)
    criterion = setting(gamma, horizon)
    mdp, *others = read_models([Entry(model)], read).values()
    if others:
        raise ValueError(f"{model} is a grid of models, and solve takes one; give each argument one value.")
    solution = fa.solve(mdp, criterion, **options)
    kind = f", {fa.analyze(mdp).kind}" if mdp.states <= _CLASSIFIED_UP_TO else ""
    print(f"{mdp}{kind}, under {criterion}; error at most {solution.error:.1e}\n")
    actions = _names(mdp.action_names, mdp.actions)[np.atleast_2d(solution.policy)[0]]
    table = pd.DataFrame({"state": _names(mdp.state_names, mdp.states), "action": actions})
    numbers = {"value": solution.value} if solution.gain is None else {"gain": solution.gain, "bias": solution.value}
    print(table.assign(**numbers).to_string(index=False, float_format="{:.9g}".format))
    if figure:
        save(fa.plot.solution(mdp, solution), figure)


def demo(figure: Path | None, options: dict[str, Any]) -> None:
    from jaxrl_fa.plot.style import panels

    check_outputs(figure)
    tables = []
    for panel, (model_class, name) in zip(panels(len(CENTRAL)), CENTRAL.items(), strict=True):
        family = f"decoy_{model_class}"
        result = fa.run({family: INSTANCES[family]()}, [LEARNERS[name](), fa.learners.UCRL2()], **options)
        tables.append(fa.summary(result))
        drawn = fa.plot.regret(result, ax=panel)
    print(fa.stats.as_text(pd.concat(tables)))
    if figure:
        save(drawn, figure)


def list_all(markdown: bool) -> None:
    if markdown:
        print(catalogue.markdown())
        return
    print("Learners")
    for name, kind in LEARNERS.items():
        print(f"  {name}({', '.join(inspect.signature(kind).parameters)})")
        print("\n".join(f"      {label + ':':12}{text}" for label, text in catalogue.entry(kind).items()))
    print("\nInstances")
    for name, maker in INSTANCES.items():
        arguments = ", ".join(f"{p.name}={p.default!r}" for p in inspect.signature(maker).parameters.values())
        print(f"  {name}({arguments})\n      {_first_paragraph(maker)}")


def _names(names: tuple[str, ...] | None, count: int) -> np.ndarray:
    return np.array(list(map(printable, names or range(count))), object)


def _first_paragraph(documented: Any) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())
