"""Frame sources, the live loop, the viewer and the scouting log."""
