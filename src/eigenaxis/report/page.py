"""One self-contained HTML page, made of sections."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Picture:
    """A Matplotlib figure, or any axes of one, with its caption."""

    figure: Any
    caption: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs (plain text), pictures and tables, in the order given."""

    title: str
    content: Sequence[str | Picture | Table]


def new_axes(width: float = 6.0, height: float = 4.0) -> Axes:
    """Axes on a figure of that size in inches, which needs no display and is not known to pyplot."""
    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def as_text(label: Any) -> str:
    """A user's label, safe from Matplotlib's reading of $ as mathematics."""
    return str(label).replace("$", r"\$")


def render(title: str, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(autoescape=True)
    environment.filters["png"] = _png
    return environment.from_string((files(__package__) / "page.html").read_text("utf-8")).render(
        title=title, sections=sections
    )


def _png(drawing: Any) -> str:
    buffer = io.BytesIO()
    drawing.figure.savefig(buffer, format="png", dpi=120)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
