"""What stands behind `Researcher`, in the caller's process: options, assembling a run, and its handle."""
