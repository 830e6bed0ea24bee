"""scikit-learn estimators. scikit-learn is imported only when one of them is asked for."""
