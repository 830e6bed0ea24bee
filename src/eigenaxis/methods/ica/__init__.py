"""Independent component analysis. An unmixing matrix W has one unit row a source, and acts on whitened data."""
