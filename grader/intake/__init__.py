"""Who handed in what: downloads from an LMS, rosters, and joining the two."""
