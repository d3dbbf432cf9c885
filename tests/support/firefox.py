"""Firefox as Mozilla ships it, driven over WebDriver BiDi. Playwright needs a build of its own."""

import asyncio
import itertools
import json
import os
import re
from contextlib import asynccontextmanager

import aiohttp
import anyio

from tests.support.browser import program

OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count(1)
        self.context, self.errors = None, []

    async def send(self, method, **params):
        await self._socket.send_json({"id": (id := next(self._ids)), "method": method, "params": params})
        while (message := await self._socket.receive_json()).get("id") != id:
            if message.get("method") == "log.entryAdded" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    async def goto(self, url):
        await self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    async def ask(self, selector, script="it.textContent", first=False):
        """What `script` makes of `it`, the last (or `first`) element that matches, once one is shown."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})].filter((it) => it.checkVisibility())"
        one = "slice(0, 1)" if first else "slice(-1)"
        expression = f"JSON.stringify({found}.{one}.map((it) => {script}))"
        options = {"target": {"context": self.context}, "awaitPromise": False}
        with anyio.fail_after(60):
            while True:
                reply = await self.send("script.evaluate", expression=expression, **options)
                if values := json.loads(reply["result"]["value"]):
                    return values[0]
                await anyio.sleep(0.1)

    async def click(self, selector, first=False):
        place = "(it.scrollIntoView({ block: 'center' }), it.getBoundingClientRect())"
        box = await self.ask(selector, place, first)
        move = {"type": "pointerMove", "x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        await self._act(
            "pointer", [move, *({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up"))]
        )

    async def type(self, text):
        await self._act(
            "key", [{"type": f"key{way}", "value": key} for key in text for way in ("Down", "Up")]
        )

    async def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        await self.send("input.performActions", context=self.context, actions=[source])


@asynccontextmanager
async def firefox(profile):
    """Fails if the page logs an error."""
    profile.mkdir()
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(p)[1:-1]});\n" for p in OFFLINE.items()))
    flags = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    process = await asyncio.create_subprocess_exec(
        program("firefox-esr", "firefox"),
        *flags,
        stderr=asyncio.subprocess.PIPE,
        env=os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},  # or it keeps its own server of settings
    )
    try:
        while not (address := re.search(rb"ws://\S+", line := await process.stderr.readline())):
            assert line, "Firefox did not start."
        async with (
            aiohttp.ClientSession() as http,
            http.ws_connect(f"{address[0].decode()}/session") as socket,
        ):
            browser = Firefox(socket)
            await browser.send("session.new", capabilities={})
            await browser.send("session.subscribe", events=["log.entryAdded"])
            browser.context = (await browser.send("browsingContext.getTree"))["contexts"][0]["context"]
            yield browser
            assert browser.errors == []
    finally:
        process.kill()
        await process.wait()
