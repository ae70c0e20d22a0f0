"""Draws the life cycle's times as an SVG bar chart, on a logarithmic scale."""

import math
from xml.sax.saxutils import escape

LEFT, WIDTH, TOP, ROW = 210, 470, 50, 28


def draw(title, rows):
    """`rows` has a name, a median and a 99th percentile in milliseconds, fastest first."""
    first = math.floor(math.log10(min(median for _, median, _ in rows)))
    last = math.ceil(math.log10(max(p99 for _, _, p99 in rows)))
    bottom = TOP + ROW * len(rows)

    def x(time):
        return round(LEFT + (math.log10(time) - first) / (last - first) * WIDTH)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{bottom + 34}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="26" font-weight="bold">{escape(title)}</text>',
    ]
    for time in (10.0**power for power in range(first, last + 1)):
        parts.append(f'<path d="M{x(time)} {TOP - 6}V{bottom}" stroke="#ddd"/>')
        parts.append(
            f'<text x="{x(time)}" y="{bottom + 18}" text-anchor="middle">{time:g} ms</text>'
        )
    for index, (name, median, p99) in enumerate(rows):
        y = TOP + ROW * index
        colour = "#1565c0" if name.startswith("libagentbox") else "#9e9e9e"
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{x(median) - LEFT}" height="18" fill="{colour}"/>',
            f'<path d="M{x(median)} {y + 9}H{x(p99)}m0 -5v10" stroke="#444" fill="none"/>',
            f'<text x="{x(p99) + 6}" y="{y + 14}">{median:.3g}</text>',
        ]
    return "\n".join([*parts, "</svg>", ""])
