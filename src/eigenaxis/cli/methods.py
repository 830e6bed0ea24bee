"""The options of `eigenaxis table --method kernel` and `--method ica`."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from eigenaxis.errors import InputError

Method = Annotated[str, typer.Option(metavar="NAME", help="pca, kernel for kernel PCA, or ica.")]
Kernel = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Kernel: rbf (the default), poly, laplacian, cosine, sigmoid or linear."),
]
Gamma = Annotated[
    str | None,
    typer.Option(metavar="G", help="Kernel: a number, or auto (the default) or median to find it from the data."),
]
Degree = Annotated[float | None, typer.Option(metavar="D", help="Kernel: the degree of poly. The default is 3.")]
Coef0 = Annotated[
    float | None, typer.Option(metavar="C", help="Kernel: the constant of poly and sigmoid. The default is 1.")
]
Rank = Annotated[
    int | None, typer.Option(metavar="R", min=1, help="Kernel: approximate by R landmarks, such as 500, for many rows.")
]
Algorithm = Annotated[
    str | None, typer.Option(metavar="NAME", help="ICA: picard (the default), or FastICA's parallel or deflation.")
]
Fun = Annotated[str | None, typer.Option("--fun", "--contrast", metavar="NAME", help="ICA: logcosh, exp or kurtosis.")]
MaxIter = Annotated[int | None, typer.Option(metavar="N", min=1, help="ICA: the most iterations. The default is 500.")]
Remove = Annotated[
    list[str] | None, typer.Option(metavar="SOURCES", help="ICA: write cleaned.csv without these, as in 1,3 or IC2.")
]

_OPTIONS = {"kernel": ("kernel", "gamma", "degree", "coef0", "rank"), "ica": ("algorithm", "fun", "max_iter", "remove")}


def checked(given: dict[str, Any]) -> dict[str, Any]:
    """The given options as the library's keywords, if none belongs to another method."""
    for owner, names in _OPTIONS.items():
        if owner != given["method"] and (foreign := [name for name in names if name in given]):
            option = "--" + foreign[0].replace("_", "-")
            raise InputError(f"{option} belongs to --method {owner}. Give that method, or leave out {option}.")
    if "gamma" in given:
        with suppress(ValueError):  # Otherwise it names a rule.
            given["gamma"] = float(given["gamma"])
    return given
