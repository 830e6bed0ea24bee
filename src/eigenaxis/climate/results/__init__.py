"""What users hold: the fit and the projection, with their maps, files and figures."""
