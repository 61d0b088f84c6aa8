"""The unit of every limit on size."""

MB = 2**20
