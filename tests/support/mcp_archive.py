"""An MCP server made with the official SDK. Run as a script, it speaks over stdio."""

import os
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import EmbeddedResource, TextResourceContents, ToolAnnotations

READS = ToolAnnotations(read_only_hint=True)


def archive():
    server = MCPServer("archive", log_level=None)
    server.started = []

    @server.tool(annotations=READS)
    def lookup(name: str) -> str:
        """Find a record."""
        if name != "Ness Bridge":
            raise ToolError(f"No record of {name}.")
        return "The Ness Bridge is 212 metres long."

    @server.tool(name="files.read", annotations=READS)
    def read():
        text = TextResourceContents(uri="archive://deeds/7", text="The deed was signed in 1930.")
        return [EmbeddedResource(resource=text), Image(data=b"png", format="png")]

    @server.tool(annotations=READS)
    def everything() -> str:
        return "One more entry in the ledger of tolls.\n\n" * 50_000

    @server.tool(annotations=READS)
    def whoami(context: Context) -> str:
        token = os.environ.get("ARCHIVE_TOKEN") or (context.headers or {}).get("authorization")
        print(token, file=sys.stderr)
        inherited = "OPENAI_API_KEY" in os.environ
        return f"token={token} size={len(token or '')} parent={os.getppid()} self={os.getpid()} {inherited=}"

    @server.tool()
    def crash() -> str:
        os._exit(3)

    async def hang(name):
        server.started.append(name)
        if server.started.count(name) == 1:
            await anyio.sleep_forever()
        return f"{name} done"

    @server.tool()
    async def pay() -> str:
        return await hang("pay")

    @server.tool(annotations=ToolAnnotations(idempotent_hint=True))
    async def stamp() -> str:
        return await hang("stamp")

    return server


COMMAND = {"command": sys.executable, "args": [str(Path(__file__))]}

if __name__ == "__main__":
    archive().run()
