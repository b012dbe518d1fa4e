"""These modules say what an attribute's value is: a number, a time, a category, prose, or nothing."""
