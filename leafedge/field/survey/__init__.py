"""From scouting logs to the share of each plot that has each disease."""
