"""Messages, the journal, the fold, the ledger and snapshots. Nothing here knows of transports."""
