"""These modules define what is stored: entries and their bytes, the ledger, the store, snapshots and exports."""
