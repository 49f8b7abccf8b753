"""The C library's message catalogs, log masks, thread clocks and terminal settings, and ResourceWarning's source."""

import gc
import io
import locale
import os
import pickle
import syslog
import termios
import threading
import time
import warnings

print(locale.gettext("text"), locale.dgettext("missing", "text"), locale.dcgettext(None, "text", locale.LC_MESSAGES))
print(locale.textdomain("sample"), locale.textdomain(None), locale.bindtextdomain("sample", "/missing"))
print(locale.bind_textdomain_codeset("sample", None), locale.bind_textdomain_codeset("sample", "UTF-8"))

print(syslog.LOG_MASK(syslog.LOG_ERR), syslog.LOG_UPTO(syslog.LOG_ERR))
print(syslog.setlogmask(syslog.LOG_MASK(syslog.LOG_EMERG)), syslog.setlogmask(0))
# The mask discards the message before the C library connects to the logger.
syslog.openlog("sample", facility=syslog.LOG_LOCAL0)
syslog.syslog(syslog.LOG_DEBUG, "%s%n")
syslog.closelog()

print(time.clock_gettime(time.pthread_getcpuclockid(threading.get_ident())) > 0)

master_fd, slave_fd = os.openpty()
attributes = termios.tcgetattr(slave_fd)
attributes[3] &= ~termios.ICANON
attributes[4:6] = [termios.B9600] * 2
attributes[6][termios.VMIN], attributes[6][termios.VEOL2] = 3, b"x"
termios.tcsetattr(slave_fd, termios.TCSANOW, attributes)
*_, speed, characters = termios.tcgetattr(slave_fd)
print(speed == termios.B9600, len(characters), characters[termios.VMIN], characters[termios.VEOL2])
os.close(master_fd)
os.close(slave_fd)


def drop_open_file():
    open(os.devnull, "rb", buffering=0)  # noqa: SIM115


with warnings.catch_warnings(record=True, action="always") as records:
    drop_open_file()
    gc.collect()
print([(type(record.source).__name__, record.source.name) for record in records])


class TaggedReader(io.BufferedReader):
    def __getstate__(self):
        return self.raw.getvalue()

    def __setstate__(self, state):
        self.__init__(io.BytesIO(state))


print(pickle.loads(pickle.dumps(TaggedReader(io.BytesIO(b"data")), 0)).read())
