"""These modules find what the author of a text wrote, apart from its markup, its quoted mail and its signature."""
