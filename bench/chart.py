"""A bar chart of times, as SVG."""

import statistics
from collections.abc import Iterator
from html import escape

Series = dict[str, list[float]]  # seconds, by the name of what took them

WIDTH, LEFT, LONGEST, ROW = 760, 270, 390, 28
CUT = 5  # a bar this many times as long as joulebox's would flatten the rest, and is cut short
OURS, THEIRS, INK = "#d9730d", "#8c959f", "#1f2328"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{INK}" {style}>{escape(words)}</text>'


def bar(name: str, seconds: list[float], full_s: float, y: int) -> Iterator[str]:
    low, median, high = statistics.quantiles(seconds, n=4, method="inclusive")
    start, length, end = (min(each / full_s, 1) * LONGEST for each in (low, median, high))
    colour = OURS if name == "joulebox" else THEIRS
    yield text(LEFT - 10, y + 14, name, 'text-anchor="end"')
    yield f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>'
    if median > full_s:
        yield f'<path d="M{LEFT + LONGEST - 30} {y + 20}l8 -22" stroke="#fff" stroke-width="6"/>'
    else:
        yield f'<path d="M{LEFT + start:.1f} {y + 9}H{LEFT + end:.1f}" stroke="{INK}"/>'
    yield text(LEFT + end + 8, y + 14, f"{median * 1e3:.1f} ms")


def svg(title: str, groups: dict[str, Series]) -> str:
    """All groups share one scale."""
    medians = [statistics.median(each) for group in groups.values() for each in group.values()]
    ours = max(statistics.median(group["joulebox"]) for group in groups.values())
    full_s = 1.25 * max(median for median in medians if median <= CUT * ours)
    parts, y = [text(16, 28, title, 'font-size="16" font-weight="bold"')], 40
    for heading, group in groups.items():
        parts.append(text(16, y + 18, heading, 'font-weight="bold"'))
        for name, seconds in group.items():
            y += ROW
            parts += bar(name, seconds, full_s, y)
        y += ROW
    note = "Bars are medians, and lines span the quartiles. A broken bar is not to scale."
    parts.append(text(16, y + 18, note, 'font-size="12"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 32}" '
            f'viewBox="0 0 {WIDTH} {y + 32}" font-family="sans-serif" font-size="13" role="img">',
            f"<title>{escape(title)}</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )
