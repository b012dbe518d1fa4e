"""Each family of models has a folder, behind one protocol. The library's estimators are built on them."""
