"""From files and xarray objects to a variable with its grid, dates, areas and values."""
