require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

# Deleting junk doesn't make it ham.
if environment :is "imap.mailbox" ["Trash", "Deleted Items", "Deleted Messages", "Junk"] {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "teach" ["ham", "${1}"];
}
