"""Decision trees that other tools print or dump."""
