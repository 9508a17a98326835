"""One HTML file that shows a whole bench, and needs no network."""
