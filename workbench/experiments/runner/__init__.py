"""Planning and execution of the fits of an experiment."""
