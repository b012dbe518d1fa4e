"""With this folder on PYTHONPATH, a process kills itself at a call named by CRASH_AT=Class.method:topic:number.

The real client does all the work up to that call.
"""

import os
import signal
from itertools import count

import kafka

target, topic, number = os.environ["CRASH_AT"].split(":")
owner, method = getattr(kafka, target.split(".")[0]), target.split(".")[1]
real, calls = getattr(owner, method), count(1)


def crash(self, *arguments, **options):
    if topic in str(arguments[:1]) and next(calls) == int(number):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(self, *arguments, **options)


setattr(owner, method, crash)
