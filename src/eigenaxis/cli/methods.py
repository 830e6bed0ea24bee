"""The options of `eigenaxis table --method kernel` and `--method ica`."""

from typing import Annotated, Any

import typer

from eigenaxis.cli.options import number_or_word, valued
from eigenaxis.errors import InputError

Method = Annotated[str, valued("NAME", "pca, kernel for kernel PCA, or ica.")]
Kernel = Annotated[
    str | None,
    valued("NAME", "Kernel: rbf (the default), poly, laplacian, cosine, sigmoid or linear."),
]
Gamma = Annotated[
    str | None,
    valued("G", "Kernel: a number, or auto (the default) or median to find it from the data."),
]
Degree = Annotated[float | None, valued("D", "Kernel: the degree of poly. The default is 3.")]
Coef0 = Annotated[float | None, valued("C", "Kernel: the constant of poly and sigmoid. The default is 1.")]
Rank = Annotated[
    int | None, typer.Option(metavar="R", min=1, help="Kernel: approximate by R landmarks, such as 500, for many rows.")
]
Algorithm = Annotated[str | None, valued("NAME", "ICA: picard (the default), or FastICA's parallel or deflation.")]
Fun = Annotated[str | None, valued("NAME", "ICA: logcosh, exp or kurtosis.", "--fun", "--contrast")]
MaxIter = Annotated[int | None, typer.Option(metavar="N", min=1, help="ICA: the most iterations. The default is 500.")]
Remove = Annotated[list[str] | None, valued("SOURCES", "ICA: write cleaned.csv without these, as in 1,3 or IC2.")]

_OPTIONS = {"kernel": ("kernel", "gamma", "degree", "coef0", "rank"), "ica": ("algorithm", "fun", "max_iter", "remove")}


def checked(given: dict[str, Any]) -> dict[str, Any]:
    """The given options as the library's keywords, if none belongs to another method."""
    for owner, names in _OPTIONS.items():
        if owner != given["method"] and (foreign := [name for name in names if name in given]):
            option = "--" + foreign[0].replace("_", "-")
            raise InputError(f"{option} belongs to --method {owner}. Give that method, or leave out {option}.")
    if "gamma" in given:
        given["gamma"] = number_or_word(given["gamma"], float)
    return given
