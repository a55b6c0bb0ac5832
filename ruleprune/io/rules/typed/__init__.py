"""Rules as people type them, and the stored text and CSV."""
