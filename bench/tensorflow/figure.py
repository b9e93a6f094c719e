"""Prints results in the form of bench/support/figure.h, which bench/run.py gathers."""

from collections.abc import Iterable
from statistics import median


def print_figure(
    label: str, value: float, text: str, *, least: float | None = None, most: float | None = None
) -> None:
    verdict = ""
    if least is not None:
        verdict = f"  target at least {least:g}: {'met' if value >= least else 'MISSED'}"
    elif most is not None:
        verdict = f"  target at most {most:g}: {'met' if value <= most else 'MISSED'}"
    print(f"  {label:24}  {text}  [host]{verdict}", flush=True)


def print_ratio(
    label: str,
    ratios: Iterable[float],
    detail: str,
    *,
    least: float | None = None,
    most: float | None = None,
) -> None:
    runs = sorted(ratios)
    text = f"{median(runs):.3f}x ({runs[0]:.3f} to {runs[-1]:.3f})  {detail}"
    print_figure(label, median(runs), text, least=least, most=most)
