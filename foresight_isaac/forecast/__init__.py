"""Where people will go."""
