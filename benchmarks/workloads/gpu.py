"""Data on a CUDA card, beside PyTorch. Both sides compute the scores and wait for the card."""

from functools import partial

import eigenaxis as ea
from benchmarks import data
from benchmarks.harness import Case, Workload
from eigenaxis.matrices.devices import resolve_device, to_host
from eigenaxis.runtime.arrays import spans_of


def slabs(X):
    """Dense pieces of a tensor on the card, or of a list of sparse or host tensors."""
    return (part.to("cuda").to_dense() for part in X) if isinstance(X, list) else [X]


def covariance(X, k, double=False):
    import torch

    def pieces():
        for slab in slabs(X):
            yield from (part.double() for part in slab.split(2**27 // slab.shape[1])) if double else [slab]

    rows = sum(map(len, X)) if isinstance(X, list) else len(X)
    mean = sum(piece.sum(dim=0) for piece in pieces()) / rows
    values, vectors = torch.linalg.eigh(sum(part.T @ part for part in (piece - mean for piece in pieces())))
    for piece in pieces():
        piece @ vectors[:, -k:] - mean @ vectors[:, -k:]
    return to_host(values.flip(0)[:k]) / (rows - 1)


def lowrank(X, k):
    import torch

    left, values, _ = torch.pca_lowrank(X, q=2 * k, niter=16)
    left[:, :k] * values[:k]
    return to_host(values[:k]) ** 2 / (len(X) - 1)


def ours(X, k):
    import torch

    variance = ea.pca(X, k, device="cuda").variance
    torch.cuda.synchronize()
    return variance


def workload(name, n, p, k, peer, target=None, home="on the card", density=None):
    def prepare(_):
        device = resolve_device("cuda")
        import torch

        spans = spans_of(n, 2**26 // p)
        if density:
            X = data.log_counts(n, p, density)
            X, *theirs = (
                torch.sparse_csr_tensor(part.indptr, part.indices, part.data, part.shape, device=device)
                for part in (X, *(X[span] for span in spans))
            )
        elif home == "on the host":
            X = data.dense(n, p)
            theirs = [torch.from_numpy(X[span]) for span in spans]
        else:
            X = theirs = torch.from_numpy(data.dense(n, p)).to(device)
        error = data.variance_error(covariance(theirs, k, double=True))
        return Case(partial(ours, X, k), {f"PyTorch {peer.__name__}": partial(peer, theirs, k)}, error, 1e-4)

    filled = f", {density:.0%} filled" if density else ""
    return Workload(name, f"{n:,} x {p:,} float32 {home}{filled}, k {k}", prepare, target)


WORKLOADS = [
    workload("columns2000", 1_000_000, 2000, 50, covariance, 5),
    workload("columns20000", 100_000, 20_000, 50, lowrank, 4),
    workload("tall", 10_000_000, 128, 10, covariance, 2),
    workload("sparse", 1_000_000, 2000, 50, covariance, 4, density=0.08),
    workload("from-host", 1_000_000, 2000, 50, covariance, home="on the host"),
]
