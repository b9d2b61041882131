"""One file a rule: its check, its wording and its manual."""
