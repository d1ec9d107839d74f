"""The `snapshots` suite: pauses, snapshots, checkpoints, forks and volumes."""
