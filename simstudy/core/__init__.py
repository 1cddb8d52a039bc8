"""The records and rules that every other layer shares."""
