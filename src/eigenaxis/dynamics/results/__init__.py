"""What users hold: the fit and the projection, with their measures, files and figures."""
