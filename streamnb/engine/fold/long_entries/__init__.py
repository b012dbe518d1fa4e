"""These entries may take seconds to fold, so each is a series of steps that can run beside scoring."""
