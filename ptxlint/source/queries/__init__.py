"""The questions that analyses and rules ask of the user's source. `line.Line` lists them, and `files` gives a Line."""
