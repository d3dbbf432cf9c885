"""A company's network: its certificates and its proxy, for models, searches and pages alike."""

import ipaddress
import os
import ssl
import sys
import urllib.request
from functools import lru_cache

from yarl import URL

from ray_agents.core.errors import UsageError

UNTRUSTED = "Add its authority to the system's store, or set SSL_CERT_FILE to a file that has it."


class UnusableProxy(ValueError):
    """The proxy variables name one that cannot be used."""


def trusted_certificates() -> ssl.SSLContext:
    """The system's store, where a company puts its own authority, and certifi's. Or what the user names."""
    return _context(os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None)


@lru_cache(maxsize=1)
def _context(file: str | None, folder: str | None) -> ssl.SSLContext:
    import certifi

    if file or folder:
        try:
            return ssl.create_default_context(cafile=file, capath=folder)
        except OSError as error:
            raise UsageError(f"SSL_CERT_FILE names no file of certificates ({error}). Correct it.") from None
    if sys.platform == "linux":  # truststore would read the same files again for every connection
        context = ssl.create_default_context()
    else:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())
    return context


def proxy_for(url: URL) -> URL | None:
    """The proxy that the usual variables name for `url`. Loopback never has one."""
    try:
        loopback = ipaddress.ip_address(url.host or "").is_loopback
    except ValueError:
        loopback = url.host == "localhost"
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if loopback or not proxy or urllib.request.proxy_bypass(url.host_port_subcomponent or ""):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith("http"):
        raise UnusableProxy("only HTTP proxies work: change or unset the proxy variable")
    return URL(proxy)
