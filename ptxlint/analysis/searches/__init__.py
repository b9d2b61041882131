"""Each search names the cases that may show one kind of fault, and those that vote on it. `confirm` counts."""
