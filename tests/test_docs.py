import math
import re
import shlex
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

import jaxrl_fa as fa

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = {page: page.read_text(encoding="utf-8") for page in [README, *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{index}") for page in PAGES for index, code in enumerate(blocks(page, "python"))
]
# The other lines call make, which is how this suite is started.
COMMANDS = [line for block in blocks(README, "sh") for line in block.splitlines() if not line.startswith("make ")]


def assert_numbers(printed):
    assert re.search(r"\d", printed)
    assert not re.search(r"\bnan\b", printed, re.IGNORECASE)


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs_and_prints_numbers(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "__main__"})
    assert_numbers(capsys.readouterr().out)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_of_the_readme_runs_and_writes_its_files(line, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program, *arguments = shlex.split(line, comments=True)
    assert program == "jaxrl-fa"
    code, printed = command(*arguments)
    assert not code
    assert_numbers(printed.out)
    assert {file.name for file in tmp_path.iterdir()} == set(re.findall(r"--(?:figure|table) (\S+)", line))


def test_a_pdf_has_no_type_3_font(tmp_path):
    river = fa.instances.riverswim()
    fa.plot.solution(river, fa.solve(river)).savefig(tmp_path / "figure.pdf")
    saved = (tmp_path / "figure.pdf").read_bytes()
    assert b"/FontFile2" in saved and b"/Type3" not in saved


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            assert target.is_file(), f"{page.name} links to {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name} links to {name}#{anchor}"


def public_names(module):
    if hasattr(module, "__all__"):
        return module.__all__
    return [name for name, value in vars(module).items() if name[0] != "_" and not isinstance(value, ModuleType)]


def test_the_api_page_lists_exactly_the_public_names():
    listed = {}
    for title, table in re.findall(r"^## `(.*?)`(.*?)(?=^## |\Z)", PAGES[ROOT / "docs/api.md"], re.M | re.DOTALL):
        listed[title] = sorted(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.M))))
    members = {"fa": fa} | {f"fa.{name}": getattr(fa, name) for name in fa.__all__}
    assert listed == {title: sorted(public_names(one)) for title, one in members.items() if isinstance(one, ModuleType)}


def constant(path):
    module, name = f"jaxrl_fa.{path}".rsplit(".", 1)
    return getattr(import_module(module), name)


def test_the_limits_page_has_the_limits_of_the_code():
    entries = constant("models.checks.MAX_ENTRIES")
    rows = [
        entries,
        constant("models.files.MAX_CSV_BYTES"),
        constant("models.tables.MAX_LIST_ENTRIES"),
        constant("models.files.MAX_NPZ_BYTES"),
        constant("instances.lower_bounds.MAX_DIM"),
        constant("features.factorization.MAX_TABLE_ENTRIES"),
        constant("features.logs.MAX_DIM"),
        constant("features.logs.MAX_COUNT"),
        math.isqrt(entries // 4),
        constant("engine.records.MAX_STEPS"),
        constant("diagnostics.splits.MAX_SPLIT_STEPS"),
        constant("experiments.inputs.MAX_SEEDS"),
        constant("experiments.inputs.MAX_SEED"),
        constant("engine.records.MAX_RECORDS"),
        entries,
        entries // len(constant("diagnostics.DIAGNOSTICS")),
        refused_above(width=2**40),
        constant("experiments.sweeps.MAX_POINTS"),
        constant("theory.series.MAX_POINTS"),
        constant("theory.patterns.MAX_PATTERNS"),
        constant("planning.rays.MOST_DIMENSIONS"),
        constant("learners.linear.searching._MOST_POINTS"),
        constant("learners.mixture.targeted._MOST_MATRIX_ENTRIES"),
        constant("plot.legends.MAX_LEARNERS"),
        constant("plot.style.MAX_PANELS"),
        constant("cli.experiment_files.MAX_BYTES"),
        constant("cli.models.MAX_GRID"),
    ]
    assert re.findall(r"\| ([\d,]+) \|$", PAGES[ROOT / "docs/limits.md"], re.M) == [f"{row:,}" for row in rows]


def refused_above(**options):
    with pytest.raises(ValueError, match="from 1 to") as refusal:
        fa.run(fa.instances.riverswim(), fa.learners.UCRL2(), **options)
    return int(re.search(r"to ([\d,]+\d)", str(refusal.value))[1].replace(",", ""))
