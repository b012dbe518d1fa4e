"""A Postfix of the test's own, on loopback."""

from tests.support import program


def start_postfix(folder, port, spawn, settings, services=""):
    (folder / "queue").mkdir()
    (folder / "main.cf").write_text(f"""compatibility_level = 3.6
queue_directory = {folder}/queue\ndata_directory = {folder}/data
maillog_file = {folder}/log\nmaillog_file_prefixes = {folder}
myhostname = mx.example.com\nmydestination =\nalias_maps =\ninet_protocols = ipv4\nsmtpd_peername_lookup = no
virtual_mailbox_domains = example.com\nvirtual_mailbox_base = {folder}/mail\nvirtual_mailbox_maps = static:box/
virtual_uid_maps = static:65534\nvirtual_gid_maps = static:65534\n{settings}""")
    (folder / "master.cf").write_text(f"""127.0.0.1:{port} inet n - n - - smtpd\ncleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr\nrewrite unix - - n - - trivial-rewrite\nbounce unix - - n - 0 bounce
defer unix - - n - 0 bounce\nvirtual unix - n n - - virtual\nanvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd\nproxymap unix - - n - - proxymap\n{services}""")
    spawn(program("postfix", "postfix"), "-c", folder, "start-fg")
