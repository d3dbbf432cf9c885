"""Which addresses a fetch may connect to. Pure: the fetcher asks just before it opens a socket."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from ray_agents.core.errors import UsageError

# What the word "private" allows. Link-local addresses are left out: clouds serve credentials there.
PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "::1", "fc00::/7")
_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_CLOUD_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16"))  # `is_global` may pass these
_ENTRY = re.compile(r"(?:https?://)?(?:\[([0-9a-f:.]+)\]|(\w[\w.-]*?)\.?)(?::\d+)?/?")


@dataclass(frozen=True)
class Guard:
    names: frozenset[str] = frozenset()  # allowed wherever they resolve to
    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    public: bool = True  # whether the open web is allowed too

    @classmethod
    def of(cls, allow_hosts: Iterable[str], *, public: bool = True) -> "Guard":
        """Read `allow_hosts`: names, addresses, networks and "private". `UsageError` for anything else."""
        names, networks = set(), []
        for entry in re.findall(r"[^\s,;]+", " ".join(allow_hosts).lower()):
            match = _ENTRY.fullmatch(entry)
            host = match[1] or match[2] if match else entry
            try:
                networks += [ip_network(n, strict=False) for n in (PRIVATE if host == "private" else [host])]
            except ValueError:
                if not (match and match[2]) or host.replace(".", "").isdigit():
                    raise UsageError(
                        f"Cannot allow the host {entry[:80]!r}: give a name, an address, "
                        "a network such as 10.0.0.0/8, or the word private."
                    ) from None
                names.add(host)
        return cls(frozenset(names), tuple(networks), public)

    def lists(self, host: str) -> bool:
        """Whether the user has allowed this very name or address."""
        try:
            address = _unwrap(ip_address(host))
        except ValueError:
            return host.rstrip(".") in self.names
        return any(address in network for network in self.networks)

    def admits(self, address: str) -> bool:
        try:
            return self.lists(address) or (self.public and is_public(address))
        except ValueError:  # a spelling such as 127.1, which some versions of aiohttp pass on unresolved
            return False


def is_public(address: str) -> bool:
    ip = _unwrap(ip_address(address))
    if isinstance(ip, IPv6Address):
        return ip in _GLOBAL_IPV6 and ip.is_global
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _CLOUD_INTERNAL)


def _unwrap(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address that only carries an IPv4 one is judged as that."""
    if isinstance(ip, IPv4Address):
        return ip
    return IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
