"""The system that users give, and which of its atoms are analysed."""
