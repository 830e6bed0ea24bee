"""The algorithms. Each sees one side of a view, and none knows how the data is held."""
