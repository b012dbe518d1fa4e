require ["vnd.dovecot.filter"];

# This runs once for each recipient, so each gets the verdict of their own opinions.
filter "score";
