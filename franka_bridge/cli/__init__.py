"""The `franka-bridge` command."""
