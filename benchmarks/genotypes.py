"""Simulated genotypes, written as PLINK files."""

import numpy as np

from eigenaxis.matrices.packed_codes import MISSING, pack


def write_bed(prefix, samples, variants, pieces, chromosomes=22):
    """`pieces` yields dosages with one row a variant, and a negative number for a missing call."""
    with open(f"{prefix}.bed", "wb") as file:
        file.write(b"\x6c\x1b\x01")
        for dosages in pieces:
            # 0, 1 and 2 copies have the codes 3, 2 and 0.
            codes = (3 - dosages - (dosages >> 1)).view(np.uint8)
            codes[dosages < 0] = MISSING
            file.write(pack(codes).data)
    with open(f"{prefix}.bim", "w") as file:
        file.writelines(f"{v * chromosomes // variants + 1}\trs{v}\t0\t{1000 * v + 1}\tA\tG\n" for v in range(variants))
    with open(f"{prefix}.fam", "w") as file:
        file.writelines(f"s{i} s{i} 0 0 0 -9\n" for i in range(samples))
    return prefix


def admixed(samples, variants, populations=12, missing=0.01, linkage=0.0, seed=0):
    """Admixed samples whose populations have drifted less and less, so that the spectrum decays into the noise.

    With `linkage`, each allele reuses the random number of the variant before it with that probability.
    """
    rng = np.random.default_rng(seed)
    ancestry = rng.dirichlet(np.full(populations, 0.1), samples).astype(np.float32).T
    drift = 0.05 * 0.6 ** np.arange(populations)
    step = max(8, 2**20 // samples)
    for start in range(0, variants, step):
        count = min(step, variants - start)
        common = rng.uniform(0.05, 0.95, (count, 1))
        if linkage:
            common = common[np.arange(count) // 8 * 8]
        own = common + np.sqrt(drift * common * (1 - common)) * rng.standard_normal((count, populations))
        limits = ((65535 * own.clip(0, 1)).astype(np.float32) @ ancestry).astype(np.uint16)
        draws = rng.bit_generator.random_raw(count * samples).view(np.uint16).reshape(4, count, samples)
        for row in range(1, count if linkage else 0):
            np.copyto(draws[:2, row], draws[:2, row - 1], where=draws[3, row] < linkage * 65536)
        dosages = (draws[0] < limits).view(np.int8) + (draws[1] < limits)
        dosages[draws[2] < int(missing * 65536)] = -1
        yield dosages


def stepping_stone(side, per_deme, variants, seed=0):
    """Dosages and coordinates from a square grid of demes that swap migrants with their neighbours."""
    rng = np.random.default_rng(seed)
    frequencies = np.broadcast_to(rng.uniform(0.2, 0.8, (variants, 1, 1)), (variants, side, side))
    for _ in range(100):
        around = np.pad(frequencies, [(0, 0), (1, 1), (1, 1)], "edge")
        neighbours = (around[:, :-2, 1:-1] + around[:, 2:, 1:-1] + around[:, 1:-1, :-2] + around[:, 1:-1, 2:]) / 4
        mixed = 0.7 * frequencies + 0.3 * neighbours
        frequencies = (mixed + np.sqrt(mixed * (1 - mixed) / 200) * rng.standard_normal(mixed.shape)).clip(0, 1)
    dosages = rng.binomial(2, frequencies.reshape(variants, -1).repeat(per_deme, axis=1)).astype(np.int8)
    return dosages, np.indices((side, side)).reshape(2, -1).T.repeat(per_deme, axis=0).astype(float)
