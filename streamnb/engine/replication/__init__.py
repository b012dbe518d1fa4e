"""These modules keep a state in step with a journal that several replicas share."""
