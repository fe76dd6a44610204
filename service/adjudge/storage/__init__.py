"""Where bytes and rows are kept: the database, blobs and model artifacts."""
