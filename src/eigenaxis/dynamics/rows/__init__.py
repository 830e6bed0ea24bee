"""From frames to the rows that are analysed: superposed coordinates or torsions."""
