"""The browser app of `--target web`, whose source is in `export/web/`."""
