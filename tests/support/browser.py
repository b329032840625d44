"""A page in the system's Chromium or Firefox."""

import asyncio
import json
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

import aiohttp
from playwright.sync_api import sync_playwright


@contextmanager
def chromium_page(**settings):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "install chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        yield browser.new_page(**{"viewport": {"width": 1400, "height": 1000}, **settings})
        browser.close()


def firefox_result(address, expression, awaited):
    """The expression's value on that page, once it is `awaited` or time is up. Playwright cannot drive this Firefox."""
    firefox = shutil.which("firefox") or shutil.which("firefox-esr")
    assert firefox, "install firefox"
    with tempfile.TemporaryDirectory() as profile:
        command = [firefox, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            try:
                server = next(found[0] for line in process.stderr if (found := re.search(r"ws://127\S+", line)))
                return asyncio.run(_through_bidi(server, address, expression, awaited))
            finally:
                process.terminate()


async def _through_bidi(server, address, expression, awaited):
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{server}/session") as socket:

        async def ask(method, **params):
            await socket.send_str(json.dumps({"id": 1, "method": method, "params": params}))
            return (await socket.receive_json(timeout=120))["result"]

        await ask("session.new", capabilities={})
        context = (await ask("browsingContext.create", type="tab"))["context"]
        await ask("browsingContext.navigate", context=context, url=address, wait="complete")
        for _ in range(100):
            answer = await ask(
                "script.evaluate", expression=expression, target={"context": context}, awaitPromise=False
            )
            if (value := answer.get("result", answer).get("value", answer)) == awaited:
                break
            await asyncio.sleep(0.1)
        return value
