"""These modules define messages and predictions, and how their fields and labels are spelled."""
