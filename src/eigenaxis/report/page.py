"""One self-contained HTML page, made of sections."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# More marks than this are drawn as pixels, which bounds the size of the page.
MOST_SHAPES = 1500
MOST_VERTICES = 20_000


@dataclass(frozen=True)
class Picture:
    """A Matplotlib figure, or any axes of one, with its caption. Pictures stand two abreast unless `wide`."""

    figure: Any
    caption: str
    wide: bool = False


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    half: bool = False
    """Stand beside a picture."""


@dataclass(frozen=True)
class Items:
    """A bulleted list."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Explorer:
    """The interactive scatter plot, with the data that explorer.js draws."""

    data: dict[str, Any]


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs (plain text), pictures and tables, in the order given."""

    title: str
    content: Sequence[str | Picture | Table | Items | Explorer]
    leads: bool = False
    """Come straight after the summary, where a field's own section would follow the standard ones."""


def render(title: str, sections: Sequence[Section], subtitle: str = "") -> str:
    sections = [section for section in sections if section.content]
    explores = any(isinstance(item, Explorer) for section in sections for item in section.content)
    page = _template().render(title=title, subtitle=subtitle, sections=sections, scripts=_scripts() if explores else [])
    return page.encode(errors="replace").decode()  # A file name may hold bytes that are no text.


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"image": _image, "cell": _cell, "kind": lambda item: type(item).__name__}
    environment.tests["figures"] = _is_figures
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment.from_string(_resource("page.html"), {"style": _resource("page.css")})


def _resource(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _scripts() -> list[str]:
    plotly = find_spec("plotly")  # Only its script is needed, and importing it is slow.
    assert plotly is not None and plotly.origin is not None
    return [
        (Path(plotly.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8"),
        _resource("explorer.js"),
    ]


def _cell(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e9 else f"{value:.4g}"
    return "" if value is None else str(value)


def _is_figures(column: Sequence[Any]) -> bool:
    """Whether a table's column holds numbers, which line up on the right."""
    texts = [text for text in map(_cell, column) if text]
    return all(text.lstrip("-−+±<> ")[:1].isdigit() and sum(map(str.isalpha, text)) < 2 for text in texts)


def _image(drawing: Any) -> str:
    """SVG with its text as text, so that the browser's fonts show any script."""
    figure: Figure = drawing.figure
    for artist in figure.findobj(_is_heavy):
        artist.set_rasterized(True)
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "eigenaxis"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.set_dpi(160)
        FigureCanvasSVG(figure).print_svg(buffer, metadata={"Date": None})  # savefig would lay out and draw twice.
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _is_heavy(artist: Any) -> bool:
    if isinstance(artist, Line2D):
        return np.size(artist.get_xdata()) > (MOST_VERTICES if artist.get_marker() == "None" else MOST_SHAPES)
    if not isinstance(artist, Collection):
        return False
    if hasattr(artist, "get_coordinates"):  # A mesh, whose cells would show seams as shapes.
        return True
    paths = artist.get_paths()
    if max(len(paths), np.size(artist.get_offsets()) // 2) > MOST_SHAPES // 3:
        return True
    return sum(map(len, paths)) > MOST_VERTICES
