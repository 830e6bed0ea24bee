"""The thresholds of a run, and their defaults with and without quality control."""

from dataclasses import dataclass
from typing import Any

from eigenaxis.runtime.options import check_number, names_in


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `pca` for the meanings. A call rate of None is set from the data."""

    qc: bool
    maf: float
    call_rate: float | None
    sample_call_rate: float | None
    prune: bool
    ld_r2: float
    ld_window: int
    long_range_ld: bool
    long_range_limit: float
    autosomes: int | None
    exclude_chromosomes: list[str]
    remove_outliers: bool
    outlier_sigma: float
    outlier_components: int
    outlier_rounds: int
    unrelated: bool
    kinship: float

    def __post_init__(self) -> None:
        shares = {"maf": 0.5, "call_rate": 1, "sample_call_rate": 1, "ld_r2": 1, "kinship": 0.5}
        for name, most in shares.items():
            check_number(name, getattr(self, name), 0, most)
        for name in ("long_range_limit", "outlier_sigma"):
            check_number(name, getattr(self, name), 1, 1000)
        counts = {"ld_window": 10_000, "autosomes": 10**9, "outlier_components": 1000, "outlier_rounds": 100}
        for name, most in counts.items():
            check_number(name, getattr(self, name), 1, most, whole=True)

    @classmethod
    def resolved(cls, qc: bool, **given: Any) -> "Settings":
        """A step that is named or given a threshold runs even without `qc`."""
        given["exclude_chromosomes"] = names_in(given["exclude_chromosomes"])
        asked = {name: value for name, value in given.items() if value is not None}
        defaults: dict[str, Any] = {
            "maf": 0.01 if qc else 0.0,
            "call_rate": None if qc else 0.0,
            "sample_call_rate": None if qc else 0.0,
            "prune": qc or "ld_r2" in asked or "ld_window" in asked,
            "ld_r2": 0.2,
            "ld_window": 50,
            "long_range_ld": qc or "long_range_limit" in asked,
            "long_range_limit": 4.0,
            "unrelated": "kinship" in asked,
            "kinship": 0.0884,
        }
        return cls(qc=qc, **(given | defaults | asked))
