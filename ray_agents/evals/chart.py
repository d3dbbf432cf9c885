"""Quality against cost, as inline SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from ray_agents.evals.outcomes import Measurement, comparable, frontier
from ray_agents.evals.tables import money, with_interval

WIDTH, HEIGHT = 640, 380
LEFT, RIGHT, TOP, BOTTOM = 58, 620, 16, 326  # of the plot inside that
RADIUS = 10
LOG_FROM = 20  # times the cheapest


def chart(measurements: Sequence[Measurement]) -> str:
    """Each point has the number of its place in `measurements`. Only those on the whole suite are drawn."""
    measurements = comparable(measurements)
    whole = max(len(m.outcomes) + m.not_run for m in measurements)
    shown = [m for m in measurements if m.priced and m.outcomes and len(m.outcomes) + m.not_run == whole]
    if not shown:
        return "<p>There is nothing to plot: no configuration has both a price and a result.</p>"
    ticks, is_log = _ticks([m.cost_per_task for m in shown])

    def x(cost: float) -> float:
        share = math.log(cost / ticks[0]) / math.log(ticks[-1] / ticks[0]) if is_log else cost / ticks[-1]
        return round(LEFT + RADIUS + share * (RIGHT - LEFT - 2 * RADIUS), 1)

    best = frontier(shown)
    steps = "".join(f"H{x(m.cost_per_task)}V{_y(m.quality)}" for m in best[1:])
    parts = [
        *_axes({x(tick): tick for tick in ticks}, is_log),
        f'<path class="frontier" d="M{x(best[0].cost_per_task)} {_y(best[0].quality)}{steps}H{RIGHT}"/>',
    ]
    points, legend, taken = [], [], list[tuple[float, float]]()
    for number, m in enumerate(measurements, 1):
        if any(m is other for other in shown):
            kind = "best" if any(m is other for other in best) else "beaten"
            at, (low, high) = (x(m.cost_per_task), _y(m.quality)), map(_y, m.quality_interval)
            taken.append(badge := _free_spot(at, taken))
            figures = f"{with_interval(m)}, {money(m.cost_per_task)} a task"
            parts.append(f'<path class="range {kind}" d="M{at[0]} {low}V{high}m-4 0h8M{at[0] - 4} {low}h8"/>')
            parts.append(f'<path class="range {kind}" d="M{at[0]} {at[1]}L{badge[0]} {badge[1]}"/>')
            points.append(
                f'<g class="point {kind}" transform="translate{badge}">'
                f"<title>{escape(m.name)}: {figures}</title>"
                f'<circle r="{RADIUS}"/><text dy="4">{number}</text></g>'
            )
            legend.append(
                f'<li class="{kind}"><b>{number}</b>'
                f"<span>{escape(m.name)}<small>{figures}</small></span></li>"
            )
    return (
        f'<figure><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="Quality against cost per task">'
        f"{''.join([*parts, *points])}</svg><ol>{''.join(legend)}</ol>"
        "<figcaption>Filled points are on the Pareto frontier: nothing measured is better for the same "
        "money. Bars are 95% intervals.</figcaption></figure>"
    )


def _y(quality: float) -> float:
    return round(BOTTOM - RADIUS - quality * (BOTTOM - TOP - RADIUS), 1)


def _free_spot(at: tuple[float, float], taken: list[tuple[float, float]]) -> tuple[float, float]:
    """A number that would hide another moves aside, on a line from its true place."""
    step = 4 if at[0] < WIDTH / 2 else -4
    while any(math.dist(at, other) <= 2 * RADIUS + 1 for other in taken):
        at = (round(at[0] + step, 1), at[1])
    return at


def _ticks(costs: Sequence[float]) -> tuple[list[float], bool]:
    """Round amounts that span the costs, and whether they are on a log scale."""
    low, high = min(costs), max(costs) or 0.01
    if low and high > LOG_FROM * low:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        return [10.0**power for power in powers], True
    unit = 10.0 ** math.floor(math.log10(high / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= high)
    return [step * index for index in range(math.floor(high / step) + 2)], False


def _axes(ticks: dict[float, float], is_log: bool) -> Iterator[str]:
    for quality in (0, 0.25, 0.5, 0.75, 1):
        yield f'<path class="grid" d="M{LEFT} {_y(quality)}H{RIGHT}"/>'
        yield f'<text class="left" x="{LEFT - 8}" y="{_y(quality) + 4}">{quality:.0%}</text>'
    for x, cost in ticks.items():
        yield f'<path class="grid" d="M{x} {TOP}V{BOTTOM}"/>'
        label = f"{cost:.9f}".rstrip("0").rstrip(".")
        yield f'<text x="{x}" y="{BOTTOM + 16}">${label}</text>'
    scale = ", on a log scale" if is_log else ""
    yield f'<text x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 12}">Cost per task{scale}</text>'
    yield f'<text transform="translate(12 {(TOP + BOTTOM) / 2}) rotate(-90)">Quality</text>'
