"""The `network` suite: an appliance in the lab, and the servers around it."""
