"""Logic about all possible rows: redundancy, regions, clearing, and checking and comparing sets."""
