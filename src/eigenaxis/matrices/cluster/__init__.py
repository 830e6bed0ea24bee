"""The Dask back end: each pass is a graph over slabs that stay on the workers."""
