"""What a launch that was executed shows: each file reads one `Run`."""
