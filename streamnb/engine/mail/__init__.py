"""These modules hold what applies to mail beside a filter's score."""
