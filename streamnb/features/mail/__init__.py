"""These modules turn a mail into the features of the spam filter."""
