"""What runs in the caller's process: preparing a run, its handle, batches and traces."""
