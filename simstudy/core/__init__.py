"""The records that every other layer shares, and the rules for making them."""
