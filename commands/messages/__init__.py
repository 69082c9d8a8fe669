"""What can be asked, as values. The module of the same name in `handlers` says what each does."""
