"""Which certificates are trusted, for models, searches and pages alike."""

import os
import ssl
import sys
from functools import lru_cache

from ray_agents.core.errors import UsageError

UNTRUSTED = "Add its authority to the system's store, or set SSL_CERT_FILE to a file that has it."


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
