"""The scouting log: what a camera found, with its snapshots."""
