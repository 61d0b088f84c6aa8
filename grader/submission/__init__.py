"""What students hand in: finding it on disk and making sense of its source."""
