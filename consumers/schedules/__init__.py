"""Starting missions at set times."""
