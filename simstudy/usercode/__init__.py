"""Users' own code: loading it, telling when it has changed, and sending it to another process."""
