"""Headless Chromium on local files, driven through a pair of pipes."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
NOBODY = 65534


class Browser:
    def __init__(self, process, folder):
        self._process, self._folder = process, Path(folder)
        self._calls = 0
        self._session = {}
        self.events = []
        page = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **page, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call(
            "Emulation.setDeviceMetricsOverride", width=1400, height=1000, deviceScaleFactor=1, mobile=False
        )

    def _receive(self):
        text = b"".join(iter(lambda: self._process.stdout.read(1) or b"\0", b"\0"))
        if not text:
            raise ConnectionError("the browser has ended")
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._calls:
            pass
        return reply["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, html):
        path = self._folder / f"page{self._calls}.html"
        path.write_text(html, encoding="utf-8")
        path.chmod(0o644)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self._receive()

    def evaluate(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"].get("value")

    def mouse(self, x, y, *kinds, **details):
        for kind in kinds:
            self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **details)


@contextlib.contextmanager
def browser():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # Chromium's sandbox needs an ordinary user.
        identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        if identity:
            os.chown(folder, NOBODY, NOBODY)
        flags = ["--headless", "--disable-gpu", "--remote-debugging-pipe", f"--user-data-dir={folder}/data"]
        flags += [
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        with subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"HOME": folder, "PATH": os.environ["PATH"]},
            cwd=folder,
            **identity,
        ) as process:
            try:
                yield Browser(process, folder)
            finally:
                process.terminate()
