"""PMML's fields, predicates and tree models."""
