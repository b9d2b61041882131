"""What the user asks for: flags, configuration files and suppression comments."""
