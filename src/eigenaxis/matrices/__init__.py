"""How the data is held: blocks with their kernels, matrices that cut and map, and the centred view."""
