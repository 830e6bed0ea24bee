"""pca(), load() and the results that users hold."""
