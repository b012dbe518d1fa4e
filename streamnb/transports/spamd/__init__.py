"""This package speaks SpamAssassin's spamd protocol, for spamc, Exim, spamass-milter and Dovecot."""
