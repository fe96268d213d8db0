"""What was measured, and how it is shown."""

import statistics


class Figures(dict):
    """By name, a value for each repeat."""

    def add(self, name, value):
        self.setdefault(name, []).append(value)

    def median(self, name):
        return statistics.median(self[name])

    def ratios(self, above, below):
        """Repeat by repeat, since those ran close together."""
        return [one / other for one, other in zip(self[above], self[below], strict=False)]


def number(value):
    """Three significant digits, or all those before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values, times=1):
    """The median, with the least and the greatest."""
    least, middle, most = (number(times * pick(values)) for pick in (min, statistics.median, max))
    return middle if least == most else f"{middle} ({least}–{most})"


def table(header, rows):
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)
