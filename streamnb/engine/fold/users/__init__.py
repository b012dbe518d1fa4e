"""These modules keep what the fold knows of people: teachers' names, and the reports and sent mail of users."""
