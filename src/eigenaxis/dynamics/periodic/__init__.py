"""Making molecules whole across the periodic box."""
