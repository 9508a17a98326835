"""Many episodes at once, their statistics, and videos."""
