"""Charts as SVG. They have no background, and colours that read on a light page and on a dark one."""

import math
from html import escape

from results import LABELS

WIDTH = 720
INK = "#79828c"
COLOURS = {"native": "#2f81f7", "browser": "#1fa899", "cuda": "#d9822b", "onnxruntime": "#b36ae2"}
DASHES = {"cuda": "7 4", "onnxruntime": "2 3"}  # tell the peers from wgflash without colour


def text(x: float, y: float, words: object, anchor: str = "start", colour: str = INK) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(str(words))}</text>'


def svg(title: str, height: int, elements: list[str]) -> str:
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" role="img">'
    heading = f'<g font-weight="bold">{text(4, 16, title)}</g>'
    return "\n".join([opening, f"<title>{escape(title)}</title>", heading, *elements, "</svg>\n"])


def bars(title: str, groups: dict[str, dict[str, float]]) -> str:
    """`groups` has, under each heading, a value for some of the keys of LABELS."""
    left, room, pitch = 190, 300, 17
    most = max((value for group in groups.values() for value in group.values()), default=1)
    elements, y = [], 34
    for heading, group in groups.items():
        elements.append(text(left - 10, y + pitch * len(group) / 2 + 3, heading, "end"))
        for key, value in group.items():
            length = room * value / most
            elements.append(f'<rect x="{left}" y="{y}" width="{length:.1f}" height="14" fill="{COLOURS[key]}"/>')
            elements.append(text(left + length + 6, y + 12, f"{value:.0f} {LABELS[key]}", colour=COLOURS[key]))
            y += pitch
        y += 12
    return svg(title, y, elements)


def ticks_up_to(most: float) -> list[float]:
    """At most six round steps from zero."""
    power = 10.0 ** math.floor(math.log10(most / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= most)
    return [step * count for count in range(math.ceil(most / step) + 1)]


def lines(title: str, lengths: list[int], series: dict[str, dict[int, float]]) -> str:
    """Values by number of tokens, on a logarithmic axis, for some of the keys of LABELS."""
    left, right, top, bottom = 44, WIDTH - 28, 58, 300
    ticks = ticks_up_to(max((value for points in series.values() for value in points.values()), default=1))

    def x(tokens: int) -> float:
        return left + (right - left) * math.log(tokens / min(lengths), max(lengths) / min(lengths))

    def y(value: float) -> float:
        return bottom - (bottom - top) * value / ticks[-1]

    elements = [text(x(tokens), bottom + 18, tokens, "middle") for tokens in lengths if tokens.bit_count() == 1]
    elements.append(text((left + right) / 2, bottom + 36, "tokens in a sequence", "middle"))
    for tick in ticks:
        elements.append(f'<path d="M{left} {y(tick):.0f}H{right}" stroke="{INK}" stroke-opacity="0.3"/>')
        elements.append(text(left - 8, y(tick) + 4, f"{tick:g}", "end"))
    legend = left
    for key, points in series.items():
        stroke = f'fill="none" stroke="{COLOURS[key]}" stroke-width="2" stroke-dasharray="{DASHES.get(key, "none")}"'
        places = [(f"{x(tokens):.1f}", f"{y(value):.1f}") for tokens, value in points.items()]
        elements.append(f'<polyline points="{" ".join(map(",".join, places))}" {stroke}/>')
        elements += [f'<circle cx="{cx}" cy="{cy}" r="3" fill="{COLOURS[key]}"/>' for cx, cy in places]
        elements += [f'<path d="M{legend} 36h24" {stroke}/>', text(legend + 30, 40, LABELS[key], colour=COLOURS[key])]
        legend += 54 + 7 * len(LABELS[key])
    return svg(title, bottom + 44, elements)
