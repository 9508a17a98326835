"""Pick-and-place with the Panda."""
