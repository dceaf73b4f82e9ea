"""Binds the listening socket, prints the page's URL and runs Uvicorn."""

import os
import secrets
import socket
import sys
from pathlib import Path

import uvicorn

from relkeep.errors import InputError
from relkeep.model.extractor import Extractor
from relkeep.server.api import create_app
from relkeep.server.model_store import ModelStore
from relkeep.server.security import LOOPBACK_HOSTS


def serve(model_directory: Path, untrained_model: Extractor, host: str, port: int) -> None:
    """A non-loopback `host` requires a token: RELKEEP_TOKEN, or else a random one."""
    token = os.environ.get("RELKEEP_TOKEN") or None
    if token is None and host not in LOOPBACK_HOSTS:
        token = secrets.token_urlsafe()
    is_ipv6 = ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    store = ModelStore(model_directory, untrained_model)
    url_host = f"[{host}]" if is_ipv6 else host
    fragment = f"#{token}" if token else ""
    print(f"Open http://{url_host}:{listener.getsockname()[1]}/{fragment}", file=sys.stderr)
    print(f"Labels, with their sentences, go to {store.get_state().labels.path}", file=sys.stderr)
    config = uvicorn.Config(
        create_app(store, token), log_level="warning", lifespan="off", ws="none"
    )
    uvicorn.Server(config).run([listener])
