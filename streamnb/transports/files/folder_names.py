"""A mail folder's name says what it holds. The importer and the Dovecot recipe both go by this one list.

After a change here, run this module, and put what it prints in place of those lines of deploy/dovecot/moved.sieve.
"""

from typing import Literal

FolderRole = Literal["ham", "spam", "sent", "skip"]

NAMES = {
    "junk": "Junk, Spam, Junk E-mail, Junk Email, Junk Mail, Junk-E-Mail, JunkMail, Bulk Mail, Spamverdacht,"
    " Unerwünscht, Courrier indésirable, Indésirables, Pourriel, Pourriels, Correo no deseado, No deseado,"
    " Posta indesiderata, Indesiderata,"
    " Ongewenste e-mail, Ongewenst, Lixo Eletrônico, Lixo Eletrónico, Skräppost, Uønsket e-post,"
    " Uønsket mail, Søppelpost, Roskaposti, Wiadomości-śmieci, Nevyžádaná pošta, Levélszemét, Gereksiz, Спам,"
    " Нежелательная почта, 迷惑メール, 垃圾邮件, 垃圾郵件, 정크 메일, 스팸함",
    "junk_at_top": "Bulk",  # below another folder, it may as well hold bulk orders
    "not_junk": "Not spam, Not-spam, NotSpam, No spam, NoSpam, Non-spam, NonSpam, Not junk, Not-junk, NotJunk, NonJunk,"
    " Ham, False positive, False positives, Kein Spam, Pas spam, No es spam, Geen spam, Не спам",
    "trash": "Trash, Bin, Deleted, Deleted Items, Deleted Messages, Wastebasket, Papierkorb, Gelöscht,"
    " Gelöschte Elemente, Gelöschte Objekte,"
    " Corbeille, Éléments supprimés, Papelera, Elementos eliminados, Cestino, Posta eliminata,"
    " Prullenbak, Prullenmand, Verwijderde items, Lixeira, Lixo, Itens Excluídos, Itens Eliminados, Papperskorg,"
    " Papperskorgen, Borttaget, Papirkurv, Slettet post, Slettede elementer, Roskakori, Poistetut, Kosz,"
    " Elementy usunięte, Koš, Odstraněná pošta, Kuka, Törölt elemek, Çöp Kutusu, Silinmiş Öğeler, Корзина, Удаленные,"
    " Удалённые, Кошик, ゴミ箱, 削除済みアイテム, 已删除, 已删除邮件, 垃圾桶, 휴지통, 지운 편지함",
    "drafts": "Draft, Drafts, Templates, Outbox, Unsent Messages, Entwürfe, Postausgang, Brouillons, Borradores, Bozze,"
    " Concepten, Rascunhos, Utkast, Kladder, Luonnokset, Kopie robocze, Koncepty, Черновики, 下書き, 草稿, 草稿箱",
    "sent": "Sent, Sent Items, Sent Messages, Sent Mail, Sent-Mail, Gesendet, Gesendete Elemente, Gesendete Objekte,"
    " Envoyés, Éléments envoyés, Messages envoyés, Enviados, Elementos enviados, Itens Enviados, Inviata, Inviati,"
    " Posta inviata, Verzonden, Verzonden items, Skickat, Sendt, Sendt post, Sendte elementer, Lähetetyt, Wysłane,"
    " Elementy wysłane, Odeslaná pošta, Elküldött elemek, Gönderilmiş Öğeler, Отправленные, 送信済み,"
    " 送信済みアイテム, 已发送, 已发送邮件, 寄件備份, 보낸 편지함",
}
_ROLES: dict[str, FolderRole] = {
    "junk": "spam", "junk_at_top": "spam", "not_junk": "ham", "trash": "skip", "drafts": "skip", "sent": "sent",
}  # fmt: skip
_KINDS = {name.lower(): kind for kind, names in NAMES.items() for name in names.split(", ")}


def role_of(name: str, parent: FolderRole, is_top: bool = True) -> FolderRole:
    """Return the role of a folder with this lower-case name. It is its parent's, unless its name says otherwise."""
    if parent == "skip" or name not in _KINDS or (_KINDS[name] == "junk_at_top" and not is_top):
        return parent
    return _ROLES[_KINDS[name]]


def sieve_variables() -> str:
    """Return the names as Sieve commands. Sieve can lower-case only ASCII letters, so others come in both cases."""
    lines = []
    for kind, names in NAMES.items():
        spellings = dict.fromkeys(
            each.encode().lower().decode() for name in names.split(", ") for each in (name.lower(), name)
        )
        lines.append(f'set "{kind}" "{"|".join(spellings)}";\n')
    return "".join(lines)


if __name__ == "__main__":
    print(sieve_variables(), end="")
