require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

# Deleting junk doesn't make it ham.
if environment :is "imap.mailbox" ["Trash", "Deleted Items", "Deleted Messages", "Junk"] {
  stop;
}

# Outlook and mbsync move mail by uploading it again. Only our mark says that it comes from Junk.
if allof (environment :is "imap.cause" "APPEND", not header :is "X-Spam-Flag" "YES") {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "teach" ["ham", "${1}"];
}
