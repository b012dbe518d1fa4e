require ["vnd.dovecot.pipe", "vnd.dovecot.imapsieve", "copy", "imapsieve", "environment", "variables", "regex",
         "special-use"];

# This runs when a user moves, copies or uploads a mail. A folder is known by the server's special-use mark on it or on
# its topmost parent, or by its name. The names are those that `streamnb learn --mailboxes` knows.
set "junk" "junk|spam|junk e-mail|junk email|junk mail|junk-e-mail|junkmail|bulk mail|spamverdacht|unerwünscht|courrier indésirable|indésirables|pourriel|pourriels|correo no deseado|no deseado|posta indesiderata|indesiderata|ongewenste e-mail|ongewenst|lixo eletrônico|lixo eletrónico|skräppost|uønsket e-post|uønsket mail|søppelpost|roskaposti|wiadomości-śmieci|nevyžádaná pošta|levélszemét|gereksiz|спам|Спам|нежелательная почта|Нежелательная почта|迷惑メール|垃圾邮件|垃圾郵件|정크 메일|스팸함";
set "junk_at_top" "bulk";
set "not_junk" "not spam|not-spam|notspam|no spam|nospam|non-spam|nonspam|not junk|not-junk|notjunk|nonjunk|ham|false positive|false positives|kein spam|pas spam|no es spam|geen spam|не спам|Не спам";
set "trash" "trash|bin|deleted|deleted items|deleted messages|wastebasket|papierkorb|gelöscht|gelöschte elemente|gelöschte objekte|corbeille|éléments supprimés|Éléments supprimés|papelera|elementos eliminados|cestino|posta eliminata|prullenbak|prullenmand|verwijderde items|lixeira|lixo|itens excluídos|itens eliminados|papperskorg|papperskorgen|borttaget|papirkurv|slettet post|slettede elementer|roskakori|poistetut|kosz|elementy usunięte|koš|odstraněná pošta|kuka|törölt elemek|çöp kutusu|Çöp kutusu|silinmiş öğeler|silinmiş Öğeler|корзина|Корзина|удаленные|Удаленные|удалённые|Удалённые|кошик|Кошик|ゴミ箱|削除済みアイテム|已删除|已删除邮件|垃圾桶|휴지통|지운 편지함";
set "drafts" "draft|drafts|templates|outbox|unsent messages|entwürfe|postausgang|brouillons|borradores|bozze|concepten|rascunhos|utkast|kladder|luonnokset|kopie robocze|koncepty|черновики|Черновики|下書き|草稿|草稿箱";
set "sent" "sent|sent items|sent messages|sent mail|sent-mail|gesendet|gesendete elemente|gesendete objekte|envoyés|éléments envoyés|Éléments envoyés|messages envoyés|enviados|elementos enviados|itens enviados|inviata|inviati|posta inviata|verzonden|verzonden items|skickat|sendt|sendt post|sendte elementer|lähetetyt|wysłane|elementy wysłane|odeslaná pošta|elküldött elemek|gönderilmiş öğeler|gönderilmiş Öğeler|отправленные|Отправленные|送信済み|送信済みアイテム|已发送|已发送邮件|寄件備份|보낸 편지함";
set "junk_path" "(^|[./])(${junk})([./]|$)|^(inbox[./])?(${junk_at_top})([./]|$)";
set "not_junk_path" "(^|[./])(${not_junk})([./]|$)";

if environment :matches "imap.user" "*" {
  set "user" "${1}";
}
if environment :regex "imap.mailbox" "^((INBOX[./])?[^./]*).*" {
  set "to" "${0}";
  set "to_top" "${1}";
  set :lower "to_path" "${0}";
}

# Deleting junk doesn't make it ham.
if anyof (specialuse_exists "${to}" "\\Trash", specialuse_exists "${to_top}" "\\Trash",
          specialuse_exists "${to}" "\\Drafts", string :regex "${to_path}" "(^|[./])(${trash}|${drafts})([./]|$)") {
  stop;
}

set "source" "other";
if environment :is "imap.cause" "APPEND" {
  # Outlook and mbsync move mail by uploading it again. Only our mark says that it comes from Junk.
  if allof (string :is "${to_path}" "inbox", header :is "X-Spam-Flag" "YES") {
    set "source" "junk";
  }
} elsif environment :regex "vnd.dovecot.mailbox-from" "^((INBOX[./])?[^./]*).*" {
  set "from" "${0}";
  set "from_top" "${1}";
  set :lower "from_path" "${0}";
  if allof (not string :regex "${from_path}" "${not_junk_path}",
            anyof (specialuse_exists "${from}" "\\Junk", specialuse_exists "${from_top}" "\\Junk",
                   string :regex "${from_path}" "${junk_path}")) {
    set "source" "junk";
  }
}

set "target" "other";
if allof (not string :regex "${to_path}" "${not_junk_path}",
          anyof (specialuse_exists "${to}" "\\Junk", specialuse_exists "${to_top}" "\\Junk",
                 string :regex "${to_path}" "${junk_path}")) {
  set "target" "junk";
} elsif anyof (specialuse_exists "${to}" "\\Sent", string :regex "${to_path}" "(^|[./])(${sent})([./]|$)") {
  set "target" "sent";
}

# A move from one junk folder to another teaches nothing, or the filter would learn from its own verdicts.
if string :is "${source} to ${target}" "other to junk" {
  pipe :copy "teach" ["spam", "${user}"];
} elsif string :is "${source} to ${target}" "junk to other" {
  pipe :copy "teach" ["ham", "${user}"];
} elsif string :is "${source} to ${target}" "other to sent" {
  pipe :copy "teach" ["ham", "sent:${user}"];
}
