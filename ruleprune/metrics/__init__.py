"""What a rule set achieves on a table."""
