"""`streamnb evaluate`: test-then-train in memory."""
