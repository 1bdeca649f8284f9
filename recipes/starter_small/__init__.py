"""How `starter-small` is made. docs/starter-model.md has the commands."""
