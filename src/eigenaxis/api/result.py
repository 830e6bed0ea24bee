"""What a fit and a projection have in common: a folder of files, and a report that their field adds to."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenaxis.runtime.files import PathLike

if TYPE_CHECKING:
    from eigenaxis.report.page import Section


class Result:
    def report_sections(self) -> list["Section"]:
        """A field's own sections of the report."""
        return []

    def report_findings(self) -> list[str]:
        """A field's own sentences for the report's opening."""
        return []

    def report_methods(self) -> list[str]:
        """A field's own sentences for the report's methods."""
        return []

    def color_variables(self) -> dict[str, Any]:
        """Named values, one a row, that figures can colour the rows by. The first is the default."""
        return {}

    def write_formats(self, folder: Path) -> None:
        """Write a field's own files into `folder`."""

    def write(self, folder: PathLike, *, report: bool = True, parquet: bool = False) -> list[Path]:
        """Write all that the command writes into `folder`, and return the paths."""
        from eigenaxis.api.outputs import write_run

        return write_run(self, Path(folder), report, ".parquet" if parquet else ".csv")
