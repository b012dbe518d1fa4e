"""This package measures models for `streamnb evaluate`, in memory: each message is first a test, and then a lesson."""
