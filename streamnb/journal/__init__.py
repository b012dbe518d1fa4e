"""What is stored: entries and their bytes, the ledger, the store, snapshots, exports, and older formats."""
