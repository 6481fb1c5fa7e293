"""A real JupyterLab, started by `waitlab lab` on this machine, and a browser that drives it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

PATIENCE = 240  # seconds; only a failure takes this long

_FOLDERS = (
    "JUPYTER_CONFIG_DIR",
    "JUPYTER_DATA_DIR",
    "JUPYTER_RUNTIME_DIR",
    "JUPYTERLAB_SETTINGS_DIR",
    "JUPYTERLAB_WORKSPACES_DIR",
    "IPYTHONDIR",
)
_SERVER_OPTIONS = (
    "--no-browser",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.news_url=None",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
)
_BROWSER_OPTIONS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
)
_KERNEL_STATUS = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"


@contextmanager
def jupyterlab(notebooks, home):
    """The address of a server on the folder `notebooks`, with its token. Its settings stay in `home`."""
    token = secrets.token_hex()
    environment = os.environ | {name: str(home / name) for name in _FOLDERS} | {"JUPYTER_TOKEN": token}
    settings = home / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    command = [sys.executable, "-m", "waitlab", "lab", str(notebooks), *_SERVER_OPTIONS]
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        (info,) = (home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
        yield f"http://127.0.0.1:{json.loads(info.read_text())['port']}", token
    finally:
        server.terminate()
        server.wait(PATIENCE)


@contextmanager
def chromium(address, **options):
    """A page, and the list of its requests to anywhere but `address`, which are refused."""
    from playwright.sync_api import expect, sync_playwright

    outside = []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_BROWSER_OPTIONS)
        page = browser.new_page(**{"viewport": {"width": 1440, "height": 1000}} | options)
        page.set_default_timeout(PATIENCE * 1000)
        page.route(lambda url: not url.startswith(address), refuse)
        yield page, outside
        browser.close()


def command(page, name):
    page.wait_for_function(f"{_KERNEL_STATUS} === 'idle'")
    page.evaluate("async name => { await jupyterapp.commands.execute(name) }", name)


def run_all(page):
    command(page, "notebook:run-all-cells")


def restart_kernel(page):
    page.evaluate("async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")
