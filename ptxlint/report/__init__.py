"""One file a format, and the listing behind `inspect`."""
