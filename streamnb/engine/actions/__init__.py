"""Actions are what an operator asks for besides lessons, such as an undo or another config."""
