"""Signal processing that works block by block, on samples of any length."""
