"""Grids and time axes, and the regions, periods and seasons that users choose on them."""
