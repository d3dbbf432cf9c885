"""The real server, on a loopback port and a thread of its own."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from ray_agents.server.app import create_app


@contextmanager
def serving(**options):
    """Yields the base URL. It takes the arguments of `create_app`, and is inline unless told otherwise."""
    app = create_app(**{"inline": True, "shutdown_grace": 0} | options)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="on", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive(), "the server did not start"
                time.sleep(0.01)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
