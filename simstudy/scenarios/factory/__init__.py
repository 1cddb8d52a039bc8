"""The factory family: groups that confound every signal, and a link of a chosen shape."""
