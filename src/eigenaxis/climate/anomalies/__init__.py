"""From a variable to the matrix that is analysed: chosen steps, less their climatology, weighted."""
