"""What is stored, and its bytes: entries, the ledger, the store, snapshots, and older formats."""
