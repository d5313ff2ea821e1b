"""`pypto-pro debug` on a pseudo-terminal, as a person would use it."""

import contextlib
import os
import select
import subprocess
import sys
import time

PROMPT = "(pypto) "
_PATIENCE = 60
# Opening the terminal as the leader of a new session makes it the controlling one, which Ctrl-C needs.
_START = 'exec "$@" <"$0" >"$0" 2>&1'


class Terminal:
    def __init__(self, process, keyboard):
        self._process, self._keyboard = process, keyboard

    def press(self, keys):
        os.write(self._keyboard, keys.encode())

    def interrupt(self):
        """Python's readline overlooks a Ctrl-C that comes just as it has shown the prompt."""
        for _ in range(10):
            self.press("\x03")
            if select.select([self._keyboard], [], [], 3)[0]:
                break
        return self.read()

    def read(self, until=PROMPT):
        """What is shown up to that text, or until the process ends."""
        shown, deadline = b"", time.monotonic() + _PATIENCE
        while not shown.endswith(until.encode()):
            assert time.monotonic() < deadline, f"no {until!r} after {shown.decode()!r}"
            has_ended = self._process.poll() is not None
            if select.select([self._keyboard], [], [], 0.02)[0]:
                shown += os.read(self._keyboard, 1 << 16)
            elif has_ended:
                break
        return shown.decode().removesuffix(until).replace("\r\n", "\n")

    def __call__(self, *commands):
        """The answer to the last of them, without its echo."""
        for command in commands:
            self.press(f"{command}\n")
            answer = self.read().partition("\n")[2].rstrip()
        return answer

    def status(self):
        return self._process.wait(_PATIENCE)


@contextlib.contextmanager
def debugging(*arguments):
    keyboard, device = os.openpty()
    command = [sys.executable, "-m", "pypto_pro", "debug", *map(str, arguments)]
    with subprocess.Popen(
        ["sh", "-c", _START, os.ttyname(device), *command],
        start_new_session=True,
        env=os.environ | {"TERM": "dumb", "NO_COLOR": "1"},
    ) as process:
        try:
            yield Terminal(process, keyboard)
        finally:
            process.kill()
            os.close(keyboard)
            os.close(device)
