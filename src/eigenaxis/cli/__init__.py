"""The commands. Each module imports its field only when it runs, so that help is instant."""
