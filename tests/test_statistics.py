import csv
import errno
import io
import os
import string

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.stats
import xarray as xr
from markdown_it import MarkdownIt

import jaxrl_fa as fa
from jaxrl_fa.stats import latex

AXES = ("learner", "instance", "seed", "step")
STEPS = np.array([25, 50, 75, 100])


def synthetic(curves, steps=STEPS, names=None):
    curves = np.asarray(curves, float)
    learners, instances, seeds, _ = curves.shape
    variables = {name: (AXES, curves * factor) for name, factor in (("regret", 2), ("gap_regret", 1))}
    runs = {"status": "ok", "plans": 7, "unsettled_plans": 0}
    variables |= {name: (AXES[:3], np.full(curves.shape[:3], value)) for name, value in runs.items()}
    variables |= {"constants": ("learner", ["tuned"] * learners), "departures": ("learner", ["√ of P̂"] * learners)}
    variables |= {"told": (AXES[:2], np.full((learners, instances), "rewards", object))}
    variables |= {"typical_gap": ("instance", np.ones(instances)), "span": ("instance", np.ones(instances))}
    labels = names or [f"L{i}" for i in range(learners)], [f"M{i}" for i in range(instances)], range(seeds), steps
    return xr.Dataset(variables, dict(zip(AXES, labels, strict=True)))


def with_rates(early, late):
    """Runs [instance, seed] with these rates over the second quarter and the last half."""
    early, late = np.broadcast_arrays(early, late)
    return synthetic(np.cumsum(25 * np.stack([np.ones_like(late), early, late, late], -1), -1)[None])


@pytest.fixture(scope="module")
def result():
    random = np.random.default_rng(0)
    shared = random.lognormal(size=(1, 5, 1, 1)) * random.exponential(size=(1, 5, 12, 4))
    return synthetic((shared + random.exponential(0.2, (3, 5, 12, 4))).cumsum(-1))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_pooling_takes_instances_as_samples(result):
    means = result.gap_regret.values.mean(axis=2)
    expected = scipy.stats.ttest_1samp(means, 0, axis=1).confidence_interval(0.9)
    band = fa.stats.band(result, "gap_regret", 0.9, pooled=True)
    np.testing.assert_allclose([band.lower, band.upper], expected)
    np.testing.assert_allclose(band.standard_error, scipy.stats.sem(means, axis=1))
    np.testing.assert_allclose(fa.stats.quantiles(result, levels=[0.5], pooled=True)[0], np.median(means, axis=1))


def test_paired_differences_give_the_paired_t_interval(result):
    curves = result.gap_regret.values
    for pooled, values, axis in ((False, curves, 1), (True, curves.mean(axis=2), 0)):
        band = fa.stats.band(fa.stats.paired(result, "L1"), pooled=pooled)
        assert list(band.mean.learner) == ["L0", "L2"]
        expected = scipy.stats.ttest_rel(values[2], values[1], axis=axis).confidence_interval()
        np.testing.assert_allclose([band.lower[1], band.upper[1]], expected)


@pytest.mark.parametrize(("kind", "seeds"), [("walk", 5), ("log-normal", 16), ("stuck", 32), ("lucky", 32)])
def test_the_simultaneous_band_holds_the_whole_curve(kind, seeds):
    random, steps, runs = np.random.default_rng(1), np.arange(1, 31), (1, 1000, seeds)
    curves, truth = random.exponential(size=(*runs, 30)).cumsum(-1), steps * 1.0
    if kind == "walk":
        curves, truth = random.normal(size=curves.shape).cumsum(-1), 0
    elif kind == "log-normal":
        curves, truth = curves * random.lognormal(size=(*runs, 1)), truth * np.exp(0.5)
    else:
        slope = 10 if kind == "stuck" else -10
        curves, truth = curves + slope * steps * (random.random((*runs, 1)) < 0.15), truth * (1 + 0.15 * slope)
    bands = (fa.stats.band(synthetic(curves, steps), simultaneous=flag) for flag in (False, True))
    pointwise, whole = (((x.lower.values <= truth) & (truth <= x.upper.values)).all(-1).mean() for x in bands)
    assert pointwise < 0.92
    assert whole >= 0.95


def test_the_simultaneous_band_is_bonferronis_stretched_along_the_tail():
    values = np.array([[1.0, 2, 3, 4, 5], [0, 0, 1, 1, 9], [0, 0, -1, -1, -9], [3, 3, 3, 3, 3]]).T
    band = fa.stats.band(synthetic(values[None, None]), simultaneous=True)
    margin = scipy.stats.t.isf(0.025 / 120, 4) * scipy.stats.sem(values)
    slope = scipy.stats.t.isf(0.025 / 120, 4) * scipy.stats.skew(values[:, 1]) / np.sqrt(5)
    side = scipy.optimize.brentq(lambda x: x * x - 1 - slope * x, 1, 10)
    np.testing.assert_allclose((band.upper - band.mean)[0, 0], margin * [1, side, 1, 1])
    np.testing.assert_allclose((band.mean - band.lower)[0, 0], margin * [1, 1, side, 1])
    np.testing.assert_allclose(band.half_width[0, 0], margin * [1, side, side, 1])


def test_what_counts_as_stuck():
    result = with_rates([[1, 1, 0.021, 0.019, 0, 0]], [[0.81, 0.79, 0.021, 0.019, 0, 1]])
    assert fa.stats.stuck(result).values.tolist() == [[[1, 0, 1, 0, 0, 1]]]
    assert fa.stats.stuck(result, ratio=0.7, floor=0).values.tolist() == [[[1, 1, 1, 1, 0, 1]]]
    assert fa.stats.stuck(result.assign(typical_gap=result.typical_gap * 45)).sum() == 1


@pytest.mark.parametrize("points", [16, 100, 1000])
def test_a_run_that_pays_in_lumps_is_not_stuck(points):
    steps = np.arange(1, points + 1) * 10_000 // points
    time = steps / 10_000
    lumps = np.interp(time, [0, 0.3, 0.35, 0.6, 0.7, 1], [0, 0, 1, 1, 3, 3])
    recovered, locked_late = np.minimum(time, 0.93), np.maximum(time - 0.5, 0)
    result = synthetic(1e4 * np.array([[[lumps, recovered, time**0.5, locked_late, time]]]), steps)
    assert fa.stats.stuck(result).values.tolist() == [[[0, 0, 0, 1, 1]]]
    assert fa.stats.stuck(result, steady=0).values.tolist() == [[[1, 1, 0, 1, 1]]]
    assert [fa.stats.stuck_share(result, steady=steady).share.item() for steady in (0.5, 0)] == [0.4, 0.8]


def test_steady_compares_the_slowest_part_with_the_last_half():
    rates = [[1] * 12 + [slow, 2 - slow, 1, 1] for slow in (0.51, 0.49)]
    result = synthetic([[10 * np.cumsum(rates, axis=1)]], 10 * np.arange(1, 17))
    assert fa.stats.stuck(result).values.tolist() == [[[True, False]]]
    assert fa.stats.stuck(result.isel(step=[3, 7, 11, 15])).all()
    with pytest.raises(ValueError, match="steady must lie in"):
        fa.stats.stuck(result, steady=1)


def test_rounding_errors_among_optimal_actions_are_not_stuck():
    assert not fa.stats.stuck(with_rates([[4e-16]], [[4e-16]]).assign(typical_gap=0.0)).any()


def test_stuck_uses_the_true_lengths_of_an_uneven_grid():
    steps = np.array([5, 16, 60, 100])
    result = synthetic([[[[50, 60, 104, 104 + 40 * rate] for rate in (0.81, 0.79)]]], steps)
    assert fa.stats.stuck(result).values.tolist() == [[[True, False]]]
    assert fa.stats.stuck(result.isel(step=[3, 0, 2, 1])).values.tolist() == [[[True, False]]]


def test_too_few_steps_to_tell(result):
    with pytest.raises(ValueError, match="record=4"):
        fa.stats.stuck(result.isel(step=[1, 3]))
    assert fa.summary(result.isel(step=[1, 3]))[["stuck", "stuck_lower", "stuck_upper"]].isna().all(axis=None)


def test_the_stuck_share():
    counts = np.array([0, 3, 4, 5, 10])
    result = with_rates(1.0, 1.0 * (np.arange(10) < counts[:, None]))
    expected = [(k / 10, *scipy.stats.binomtest(k, 10).proportion_ci(0.9)) for k in counts]
    np.testing.assert_allclose(np.array(fa.stats.stuck_share(result, 0.9))[:, 0].T, expected, atol=1e-9)
    pooled = fa.stats.stuck_share(result, 0.9, pooled=True)
    interval = scipy.stats.ttest_1samp(counts / 10, 0).confidence_interval(0.9)
    np.testing.assert_allclose(np.ravel(pooled), [0.44, *interval])
    none = fa.stats.stuck_share(with_rates(1.0, np.zeros((5, 10))), pooled=True)
    np.testing.assert_allclose(np.ravel(none), [0, 0, 1 - 0.025 ** (1 / 5)])


@pytest.mark.parametrize("pooled", [False, True])
def test_the_summary(result, pooled):
    table = fa.summary(result, 0.9, baseline="L0", quantiles=(0.25, 0.975), pooled=pooled)
    last = result.regret.values[..., -1]
    values, rows = (last.mean(axis=2), table) if pooled else (last[:, 3], table.loc["M3"])
    row, paired = rows.loc["L2"], scipy.stats.ttest_rel(values[2], values[0]).confidence_interval(0.9)
    assert row.regret_se == pytest.approx(scipy.stats.sem(values[2]))
    spread = row[["regret_q25", "regret_median", "regret_q97.5"]]
    assert list(spread) == pytest.approx(np.quantile(values[2], [0.25, 0.5, 0.975]))
    assert (row.regret_diff - row.regret_diff_ci, row.regret_diff + row.regret_diff_ci) == pytest.approx(paired)
    share = fa.stats.stuck(result)[2]
    assert row.stuck == pytest.approx((share if pooled else share[3]).mean().item())
    assert (rows.regret_diff["L0"], row.plans, row.departures) == (0, 7, "√ of P̂")


def test_a_pooled_row_says_all_that_it_was_told(result):
    result = result.copy(deep=True)
    result.told[0, 2] = "span"
    assert list(fa.summary(result, pooled=True).told) == ["rewards or span", "rewards", "rewards"]
    assert len(fa.summary(result.isel(learner=0, seed=0, step=-1), pooled=True)) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: fa.stats.band(x.isel(instance=0), pooled=True), "has one"),
        (lambda x: fa.stats.band(x, simultaneous="yes"), "simultaneous must"),
        (lambda x: fa.stats.band(x, confidence=95, simultaneous=True), "confidence must"),
        (lambda x: fa.stats.band(x.isel(seed=[])), "no seed"),
        (lambda x: fa.stats.quantiles(x, levels=[50]), r"levels\[0\]"),
        (lambda x: fa.stats.paired(x, "L9"), "baseline must be one of 'L0'"),
        (lambda x: fa.stats.paired(x.isel(learner=0), "L0"), "only learner"),
        (lambda x: fa.stats.stuck(fa.stats.paired(x, "L0")), "typical_gap"),
        (lambda x: fa.stats.stuck(x.assign(status=x.status.where(x.seed > 0, "NaN"))), "15 of 180 runs failed"),
        (lambda x: fa.summary(fa.stats.paired(x, "L0")), "baseline="),
        (lambda x: fa.summary(x, quantiles=(0.9, 0.1)), r"quantiles\[0\]"),
        (lambda x: fa.plot.regret(x, band="wide"), "band must"),
        (lambda x: fa.stats.export(fa.summary(x)), "either a path"),
        (lambda x: fa.stats.export(fa.summary(x), format="html"), "format must"),
    ],
)
def test_bad_input(result, call, message):
    with pytest.raises(ValueError, match=message):
        call(result)


def test_export_by_suffix(result, tmp_path):
    table = fa.summary(result)
    for suffix, kind in (("csv", "csv"), ("md", "markdown"), ("TEX", "latex")):
        fa.stats.export(table, path := tmp_path / f"table.{suffix}")
        assert path.read_text(encoding="utf-8") == fa.stats.export(table, format=kind)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "table.csv", index_col=[0, 1]), table, check_index_type=False)
    (tmp_path / "folder.md").mkdir()
    for name, message in (("table.xlsx", "must end in"), ("no/table.md", "does not exist"), ("folder.md", "a folder")):
        with pytest.raises(ValueError, match=message):
            fa.stats.export(table, tmp_path / name)


@pytest.mark.parametrize(
    ("mean", "margin", "cell"),
    [
        (1234.567, 12.34, "1235 ± 12"),
        (123456.7, 1234.5, "123457 ± 1234"),
        (0.123456, 0.00996, "0.123 ± 0.010"),
        (-0.001, 2.0, "0.0 ± 2.0"),
        (3.14159, 1e-16, "3.142 ± 0"),
        (3.14159, np.nan, "3.142"),
        (1.234e-11, 5.6e-13, "1.23e-11 ± 5.6e-13"),
    ],
)
def test_a_mean_is_rounded_to_its_interval(mean, margin, cell):
    table = pd.DataFrame({"regret": [mean], "regret_ci": [margin]})
    assert fa.stats.export(table, format="markdown") == f"| regret |\n|--:|\n| {cell} |\n"
    assert fa.stats.as_text(table).splitlines()[1].strip() == cell


def test_a_partial_result_is_marked_in_every_table_and_figure(result):
    partial = result.assign_attrs(missing_runs=1200)
    for one, marked in ((result, False), (partial, True)):
        table = fa.summary(one)[["regret", "regret_ci"]]
        texts = fa.stats.as_text(table), *(fa.stats.export(table, format=kind) for kind in ("markdown", "latex"))
        assert ["Partial result: it lacks 1,200 of its runs." in text for text in texts] == [marked] * 3
        rows = list(csv.DictReader(io.StringIO(fa.stats.export(table, format="csv"))))
        assert {row.get("missing_runs") for row in rows} == {"1200" if marked else None}
        for figure in fa.plot.regret(one), fa.plot.differences(one, one.learner.values[0]):
            assert figure.get_suptitle() == "Partial result" * marked


@pytest.mark.parametrize("name", ["table.tex", "figure.pdf"])
def test_a_failed_write_leaves_the_old_file_and_a_good_one_keeps_its_link_and_mode(result, tmp_path, monkeypatch, name):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    old, link = tmp_path / "old", tmp_path / name
    old.write_text("mine")
    old.chmod(0o600)
    link.symlink_to(old)
    save = fa.plot.regret(result).savefig if "figure" in name else lambda to: fa.stats.export(fa.summary(result), to)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        save(link)
    assert old.read_text() == "mine"
    save(link)
    assert old.read_bytes().startswith(b"%PDF" if "figure" in name else b"\\begingroup")
    assert (old.stat().st_mode & 0o777, {*tmp_path.iterdir()}) == (0o600, {old, link})


def test_names_stay_text_in_csv_and_markdown():
    names = ["=1+1", " @x", "-a", "a|b\\|`c`", "<b>&amp;</b>", "*a* [b](c) ~~d~~ _e_", string.punctuation, "a\nb"]
    table = fa.summary(synthetic(-np.ones((len(names), 1, 2, 4)), names=names))
    rows = list(csv.DictReader(io.StringIO(fa.stats.export(table, format="csv"))))
    assert [row["learner"] for row in rows] == ["'=1+1", "' @x", "'-a", *names[3:-1], "a\\nb"]
    assert rows[0]["regret"] == "-2.0"
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(fa.stats.export(table, format="markdown"))
    parts = [part for token in tokens for part in token.children or []]
    assert {part.type for part in parts} == {"text"}
    assert {name.strip().replace("\n", "\\n") for name in names} <= {part.content for part in parts}


def test_latex_is_plain():
    table = fa.summary(synthetic(np.ones((2, 1, 2, 4)), names=["[a]_1 & 5%", r"\input{x}--‖θ̂‖<é中"]))
    text = fa.stats.export(table, format="latex")
    assert r"{[}a{]}\_1 \& 5\% & tuned & 1.000 $\pm$ 0 &" in text
    assert r"$\backslash$input\{x\}-{}-$\Vert$$\hat{\theta}$$\Vert$$<$\'{e}{[}U+4E2D{]} &" in text
    assert r"2. Departures from the paper: $\surd$ of \^{P}." in text
    for kind in fa.learners.BUILT_IN:
        code = latex.escape(kind.card.departures + kind.card.paper_departures)
        assert code.isascii()
        assert "U+" not in code


@pytest.mark.parametrize("baseline", [None, "short"])
def test_the_terminal_table_fits(result, baseline):
    result = (result.isel(instance=[0]) if baseline is None else result).assign_coords(learner=["z" * 99, "short", "b"])
    result = result.assign(gap_regret=result.gap_regret * 1e7, unsettled_plans=result.unsettled_plans + 2)
    text = fa.stats.as_text(fa.summary(result.assign(departures=("learner", ["word " * 60] * 3)), baseline=baseline))
    assert max(map(len, text.splitlines())) <= 120
    assert text.count("z") >= 99
    assert text.count("word") == 60
    assert "stuck, %" in text
    assert "2 plans a run reached their cap" in text


def drawn(panel, learner):
    outline = panel.collections[learner].get_paths()[0].vertices
    edges = outline[outline[:, 0] == STEPS[-1], 1]
    return edges.min(), panel.lines[learner].get_ydata()[-1], edges.max()


def test_the_choice_of_band(result):
    means = result.gap_regret.values[1, :, :, -1].mean(axis=1)
    (panel,) = fa.plot.regret(result, band="quantiles", quantiles=(0.25, 0.75), pooled=True).axes
    assert drawn(panel, 1) == pytest.approx(np.quantile(means, [0.25, 0.5, 0.75]))
    assert "median of 5 instances" in panel.get_ylabel()
    band = fa.stats.band(result, simultaneous=True)
    (panel,) = fa.plot.regret(result.isel(instance=2), band="simultaneous").axes
    assert drawn(panel, 1) == pytest.approx([x.values[1, 2, -1] for x in (band.lower, band.mean, band.upper)])
    assert not fa.plot.regret(result, band="none", pooled=True).axes[0].collections


def test_the_figure_of_differences(result):
    one, values = result.isel(instance=0), result.gap_regret.values[:, 0, :, -1]
    (panel,) = fa.plot.differences(one, "L0").axes
    assert drawn(panel, 1)[::2] == pytest.approx(scipy.stats.ttest_rel(values[2], values[0]).confidence_interval())
    assert [text.get_text() for text in panel.get_legend().get_texts()] == ["L1", "L2", "L0 (baseline)"]
    assert panel.lines[1].get_color() == fa.plot.regret(one).axes[0].lines[2].get_color()


def test_a_sweep_stays_legible():
    result = synthetic(np.ones((40, 1, 2, 4))).assign_coords(sweep=("learner", ["grid"] * 39 + ["L39"]))
    figure = fa.plot.regret(result)
    figure.draw_without_rendering()
    (panel,), legend = figure.axes, figure.legends[0].get_window_extent()
    assert len({line.get_color() for line in panel.lines}) == 40
    assert panel.bbox.x1 <= legend.x0 < legend.x1 <= figure.bbox.x1
    assert legend.y0 >= 0
    assert panel.bbox.width > 2.5 * figure.dpi
    with pytest.raises(ValueError, match="limit of 64"):
        fa.plot.regret(synthetic(np.ones((65, 1, 2, 4))))


@pytest.mark.parametrize(("heights", "below"), [([0.01, 1], False), (np.linspace(0.1, 1, 7), True)])
def test_a_legend_stays_inside_only_where_no_curve_crosses_it(heights, below):
    levels = np.reshape(heights, (-1, 1, 1, 1)) * np.ones((1, 2, 4))
    figure = fa.plot.regret(synthetic(levels, names=[f"learner {height:.2f}" for height in heights]))
    figure.draw_without_rendering()
    (panel,) = figure.axes
    box = panel.get_legend().get_window_extent()
    assert (box.y1 < panel.xaxis.label.get_window_extent().y0, box.y0 >= 0) == (below, True)
    assert len(panel.get_legend().get_texts()) == len(heights)
