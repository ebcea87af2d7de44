"""Draws the README's chart: panels of bars, as SVG."""

from dataclasses import dataclass
from html import escape

from walpost_bench.report import number
from walpost_bench.results import CPU, DEBEZIUM, LIMIT, P99, RATE, RSS, TUNED, WALPOST, Results

_PANELS = (
    ("Backlog of 1 per transaction, events/s (more is better)", "backlog-1", RATE),
    ("Backlog of 100 per transaction, events/s (more is better)", "backlog-100", RATE),
    ("Backlog for 1,000 topics, events/s (more is better)", "topics-1000", RATE),
    ("CPU per event, µs (less is better)", "backlog-100", CPU),
    ("p99 latency at 1,000 events/s, ms (less is better)", "steady-1k", P99),
    ("Peak memory, MiB (less is better)", "backlog-100", RSS),
)
_PANEL_WIDTH, _PANEL_HEIGHT, _ROW_HEIGHT = 430, 140, 24
_LABEL_WIDTH, _LONGEST_BAR, _MARGIN = 125, 220, 16


@dataclass(frozen=True)
class _Bar:
    label: str
    colour: str


_BARS = {
    WALPOST: _Bar("walpost", "#0969da"),
    TUNED: _Bar("Debezium, tuned", "#6e7781"),
    DEBEZIUM: _Bar("Debezium, defaults", "#6e7781"),
    LIMIT: _Bar("pg_recvlogical", "#c6cdd5"),
}


def _panel(title: str, values: dict[str, float]) -> str:
    parts = [f'<text y="14" font-weight="bold">{escape(title)}</text>']
    for row, (contender, value) in enumerate(values.items()):
        bar, top = _BARS[contender], 26 + row * _ROW_HEIGHT
        width = max(1, _LONGEST_BAR * value / max(values.values()))
        parts += [
            f'<text y="{top + 13}">{bar.label}</text>',
            f'<rect x="{_LABEL_WIDTH}" y="{top}" width="{width:.1f}" height="17" '
            f'fill="{bar.colour}"/>',
            f'<text x="{_LABEL_WIDTH + width + 6:.1f}" y="{top + 13}">{number(value)}</text>',
        ]
    return "\n".join(parts)


def draw(results: Results) -> str | None:
    """None if no charted workload ran. Bars start at zero and show medians."""
    panels = []
    for title, workload, measure in _PANELS:
        # pg_recvlogical writes nothing to Kafka, so only its rate compares with a relay's.
        contenders = [c for c in _BARS if c != LIMIT or measure == RATE]
        values = {c: v for c in contenders if (v := results.median(workload, c, measure))}
        if values:
            panels.append(_panel(title, values))
    if not panels:
        return None
    width = min(2, len(panels)) * _PANEL_WIDTH + _MARGIN
    height = (len(panels) + 1) // 2 * _PANEL_HEIGHT + _MARGIN
    groups = "\n".join(
        f'<g transform="translate({_MARGIN + n % 2 * _PANEL_WIDTH},'
        f'{_MARGIN + n // 2 * _PANEL_HEIGHT})">\n{panel}\n</g>'
        for n, panel in enumerate(panels)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="sans-serif" font-size="13" '
        'fill="#1f2328">\n<title>walpost beside Debezium and pg_recvlogical</title>\n'
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>\n{groups}\n</svg>\n'
    )
