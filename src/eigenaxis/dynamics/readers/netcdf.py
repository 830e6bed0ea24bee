"""Amber NetCDF. SciPy reads the header; the frames are records of one size, which NumPy maps."""

import os

import numpy as np
from scipy.io import netcdf_file

from eigenaxis.dynamics.periodic.boxes import from_dimensions
from eigenaxis.dynamics.readers.run import RecordRun, pick_atoms
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, float_type, spans_of

VARIABLES = ("coordinates", "cell_lengths", "cell_angles", "time")


class _FirstRecord(netcdf_file):
    """SciPy maps every frame that the header announces, and so could not open a file that was cut off."""

    def _read_numrecs(self) -> None:
        self.__dict__.update(announced=self._unpack_int(), _recs=1)


class NetcdfRun(RecordRun):
    def __init__(self, path: str) -> None:
        self.name, self.path = path, os.path.abspath(path)
        with open(path, "rb") as raw:
            file = _FirstRecord(raw, mmap=True)
            found = {name: item for name, item in file.variables.items() if item.isrec}
            starts = {name: item.data.ctypes.data - file._mm_buf.ctypes.data for name, item in found.items()}
        if "coordinates" not in found or found["coordinates"].shape[2:] != (3,):
            raise InputError(f"{path} is NetCDF, but holds no frames of coordinates. Give an Amber trajectory.")
        names = [name for name in VARIABLES if name in found]
        self.offset = min(starts.values())
        formats = [(found[name].data.dtype, found[name].shape[1:]) for name in names]
        offsets = [starts[name] - self.offset for name in names]
        self.record = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": int(file._recsize)})
        self.factors = {name: float(getattr(found[name], "scale_factor", 1)) for name in names}
        whole = (os.path.getsize(path) - self.offset) // self.record.itemsize
        self.n_frames = whole if file.announced < 0 else min(whole, file.announced)
        self.cut_off = self.n_frames < file.announced
        self.n_atoms, self.dtype = int(found["coordinates"].shape[1]), float_type(found["coordinates"].data.dtype)
        if "time" in found and self.n_frames:
            batches = (np.arange(span.start, span.stop) for span in spans_of(self.n_frames, 256))
            self.times = np.concatenate([self._scaled(self.records(batch), "time") for batch in batches])

    def _scaled(self, records: Array, name: str) -> Array:
        return records[name].astype(float) * self.factors[name]

    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array | None]:
        records = self.records(frames)
        positions = pick_atoms(records["coordinates"], atoms) * self.factors["coordinates"]
        cells = [self._scaled(records, name) for name in ("cell_lengths", "cell_angles") if name in self.factors]
        return positions.astype(self.dtype, copy=False), from_dimensions(np.hstack(cells)) if len(cells) == 2 else None
